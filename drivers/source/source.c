#include "drivers/source/source.h"

#include "base/text.h"
#include "base/url.h"
#include "registry.h"

#define DECLARE(name) extern const struct source_driver source_##name;
#define ADDRESS(name) &source_##name,

SOURCES(DECLARE)

const struct source_driver *const source_drivers[] = {SOURCES(ADDRESS) NULL};

const struct source_driver *source_find(const char *url)
{
    const struct source_driver *const *driver = source_drivers;
    while (*driver && !url_has_prefix(url, (*driver)->prefixes))
        driver++;
    return *driver;
}

struct error *new_row_too_large_error(int64_t row_limit)
{
    struct buf size = {0};
    text_format_size(&size, row_limit);
    struct error *err =
        error_new(ERROR_LIMIT, RETRY_NEVER, "raise limits.row, or leave the large column out of the query",
                  "a row is larger than limits.row (%s)", buf_get_string(&size));
    buf_free(&size);
    return err;
}

bool source_is_column_moved(const struct schema *schema, size_t index, const char *name)
{
    return strcmp(schema->columns[index].name, name) != 0 && column_find(schema->columns, schema->count, name) >= 0;
}

struct error *new_columns_changed_error(void)
{
    return error_new(ERROR_SOURCE, RETRY_LATER, "a table was altered just then: try again",
                     "the query's columns changed between describing and reading it");
}
