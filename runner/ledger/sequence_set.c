#include "runner/ledger/sequence_set.h"

#include <stdlib.h>

/* Returns the index of the first range that ends at or after `sequence`. */
static size_t find_range(const struct sequence_set *set, uint64_t sequence)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (set->ranges[middle].to >= sequence)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void sequence_set_add(struct sequence_set *set, uint64_t from, uint64_t to)
{
    if (from >= to)
        return;
    size_t first = find_range(set, from);
    size_t end = first;
    for (; end < set->count && set->ranges[end].from <= to; end++) {
        from = MIN(from, set->ranges[end].from);
        to = MAX(to, set->ranges[end].to);
    }
    if (end == first)
        set->ranges = mem_resize(set->ranges, (set->count + 1) * sizeof(*set->ranges));
    memmove(set->ranges + first + 1, set->ranges + end, (set->count - end) * sizeof(*set->ranges));
    set->count = set->count + 1 - (end - first);
    set->ranges[first] = (struct sequence_range){from, to};
}

bool sequence_set_contains(const struct sequence_set *set, uint64_t sequence)
{
    size_t index = find_range(set, sequence + 1);
    return index < set->count && set->ranges[index].from <= sequence;
}

void sequence_set_free(struct sequence_set *set)
{
    free(set->ranges);
    *set = (struct sequence_set){0};
}
