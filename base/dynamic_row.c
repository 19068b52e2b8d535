#include "base/dynamic_row.h"

#include <stdlib.h>

#include "base/json.h"

struct dynamic_row_name {
    size_t start; /* in `names` */
    size_t len;
};

static struct span get_name(const struct dynamic_row *row, size_t i)
{
    return (struct span){row->names.data + row->name_ranges[i].start, row->name_ranges[i].len};
}

/* Sets the name of column `row->count`, and discards the cached names of later columns. */
static struct error *rename_next_column(struct dynamic_row *row, struct span name)
{
    size_t i = row->count;
    if (i < row->named_count)
        row->names.len = row->name_ranges[i].start;
    row->named_count = i;
    row->distinct_count = 0;
    if (i == DYNAMIC_ROW_COLUMNS_MAX || row->names.len + name.len > DYNAMIC_ROW_NAME_BYTES_MAX)
        return error_new(ERROR_LIMIT, RETRY_NEVER,
                         "keep the large object in one JSON column, or choose its fields with `project`",
                         "a row has more than %d columns, or more than %d bytes of column names",
                         DYNAMIC_ROW_COLUMNS_MAX, DYNAMIC_ROW_NAME_BYTES_MAX);
    if (i == row->capacity) {
        row->columns = mem_grow(row->columns, i, sizeof(*row->columns));
        row->cells = mem_grow(row->cells, i, sizeof(*row->cells));
        row->name_ranges = mem_grow(row->name_ranges, row->capacity++, sizeof(*row->name_ranges));
    }
    row->name_ranges[i] = (struct dynamic_row_name){row->names.len, name.len};
    buf_append_span(&row->names, name);
    buf_append_char(&row->names, '\0');
    size_t label = row->names.len;
    if (!json_write_string(&row->names, name)) {
        row->names.len = row->name_ranges[i].start;
        return error_new(ERROR_DATA, RETRY_NEVER, "rename the field, or choose the others with `project`",
                         "the name of a field is not valid UTF-8");
    }
    buf_append_char(&row->names, ':');
    row->columns[row->named_count++] = (struct column){.label.len = row->names.len - label};
    return NULL;
}

struct error *dynamic_row_add(struct dynamic_row *row, struct span name, enum type type, const struct cell *cell)
{
    if (row->count == row->named_count || !span_equal(get_name(row, row->count), name)) {
        struct error *err = rename_next_column(row, name);
        if (err)
            return err;
    }
    row->columns[row->count].type = type;
    row->cells[row->count++] = *cell;
    return NULL;
}

const char *dynamic_row_end(struct dynamic_row *row, struct row *out)
{
    *out = (struct row){row->columns, row->cells, row->count};
    if (row->count <= row->distinct_count)
        return NULL;
    const char *duplicate_name = NULL;
    name_set_clear(&row->seen);
    for (size_t i = 0; i < row->count; i++) {
        struct span name = get_name(row, i);
        row->columns[i].name = name.data;
        row->columns[i].label.data = name.data + name.len + 1;
        if (!duplicate_name && name_set_add(&row->seen, name) != i)
            duplicate_name = name.data;
    }
    row->distinct_count = duplicate_name ? 0 : row->count;
    return duplicate_name;
}

void dynamic_row_free(struct dynamic_row *row)
{
    free(row->columns);
    free(row->cells);
    free(row->name_ranges);
    buf_free(&row->names);
    name_set_free(&row->seen);
    *row = (struct dynamic_row){0};
}
