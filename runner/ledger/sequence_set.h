/* A set of delivery sequence numbers, stored as ranges. */
#pragma once

#include "base/buf.h"

struct sequence_range {
    uint64_t from, to; /* `to` is excluded */
};

/* A zeroed struct is empty. */
struct sequence_set {
    struct sequence_range *ranges; /* sorted, and not adjacent */
    size_t count;
};

void sequence_set_add(struct sequence_set *set, uint64_t from, uint64_t to);
bool sequence_set_contains(const struct sequence_set *set, uint64_t sequence);
void sequence_set_free(struct sequence_set *set);
