/* The order in which a run sends its changes. */
#pragma once

#include <stdint.h>

/* The values are stored. */
enum delivery_pass {
    PASS_DELETE,       /* first, so that a unique value that moved from one row to another survives */
    PASS_CARRIED_OVER, /* upserts that a partial run did not reach */
    PASS_MAIN,         /* new and changed rows, in source order */
    PASS_DELETE_RETRY, /* deletes that were rejected or timed out before, so that they block no other row */
    PASS_REJECT_RETRY, /* upserts that were rejected before */
    PASS_COUNT,
};

#define PASS_SHIFT 56

/* Sequence numbers increase through a delivery. `index` is a row's number in the spool, or a delete's in its pass. */
static inline uint64_t sequence_make(enum delivery_pass pass, uint64_t index)
{
    return (uint64_t)pass << PASS_SHIFT | index;
}

static inline enum delivery_pass sequence_get_pass(uint64_t sequence)
{
    return (enum delivery_pass)(sequence >> PASS_SHIFT);
}

static inline uint64_t sequence_get_index(uint64_t sequence)
{
    return sequence & ((1ULL << PASS_SHIFT) - 1);
}

#define SEQUENCE_END sequence_make(PASS_COUNT, 0)
