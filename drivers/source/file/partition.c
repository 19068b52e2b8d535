#include "drivers/source/file/partition.h"

#include "base/text.h"

#define NULL_PARTITION "__HIVE_DEFAULT_PARTITION__"

static const char *decode_text(struct pool *pool, const char *start, const char *end)
{
    struct buf text = {0};
    text_decode_percent(&text, (struct span){start, (size_t)(end - start)});
    return buf_move_to_pool(pool, &text);
}

struct row partition_parse(struct pool *pool, const char *path)
{
    size_t capacity = 1;
    for (const char *sign = path; (sign = strchr(sign, '=')); sign++)
        capacity++;
    struct column *columns = pool_new(pool, capacity * sizeof(*columns));
    struct cell *cells = pool_new(pool, capacity * sizeof(*cells));
    size_t count = 0;
    for (const char *start = path, *end; (end = strchr(start, '/')); start = end + 1) {
        const char *sign = memchr(start, '=', (size_t)(end - start));
        if (!sign || sign == start)
            continue;
        const char *name = decode_text(pool, start, sign);
        const char *value = decode_text(pool, sign + 1, end);
        size_t index = 0;
        while (index < count && strcmp(columns[index].name, name) != 0)
            index++;
        count += index == count;
        columns[index] = column_new(pool, name, TYPE_TEXT);
        cells[index] =
            cell_from_text(strcmp(value, NULL_PARTITION) == 0 ? CELL_NULL : CELL_TEXT, span_from_string(value));
    }
    return (struct row){columns, cells, count};
}
