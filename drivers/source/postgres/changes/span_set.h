/* A set of byte strings that owns its items and keeps their insertion order. */
#pragma once

#include "base/name_set.h"

/* A zeroed set is empty. */
struct span_set {
    struct span *items;
    size_t count;
    size_t total_bytes;
    struct pool pool;
    struct name_set index;
};

void span_set_add(struct span_set *set, struct span item);
void span_set_free(struct span_set *set); /* leaves it empty */
