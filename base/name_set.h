/* A hash table from names to their insertion indexes. Clearing takes constant time, and only growth allocates. */
#pragma once

#include "base/buf.h"

/* A zeroed set is empty. */
struct name_set {
    struct name_slot *slots;
    size_t capacity;
    size_t count;
    uint64_t generation;
};

/* Returns the index of `name`, which is the previous `count` if it is new. `name` is borrowed. */
size_t name_set_add(struct name_set *set, struct span name);
bool name_set_find(const struct name_set *set, struct span name, size_t *index);
void name_set_clear(struct name_set *set);
void name_set_free(struct name_set *set);
