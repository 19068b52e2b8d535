#include "drivers/source/postgres/changes/span_set.h"

#include <stdlib.h>

void span_set_add(struct span_set *set, struct span item)
{
    if (name_set_find(&set->index, item, &(size_t){0}))
        return;
    item.data = pool_copy(&set->pool, item.data, item.len);
    name_set_add(&set->index, item);
    set->items = mem_grow(set->items, set->count, sizeof(*set->items));
    set->items[set->count++] = item;
    set->total_bytes += item.len;
}

void span_set_free(struct span_set *set)
{
    free(set->items);
    pool_free(&set->pool);
    name_set_free(&set->index);
    *set = (struct span_set){0};
}
