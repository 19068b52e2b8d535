/* Decodes DELTA_BINARY_PACKED integers. The input needs BIT_PACKING_PADDING; invalid input sets `in.failed`. */
#pragma once

#include "base/buf.h"

struct delta_decoder {
    struct unpack in;
    uint64_t remaining_count;
    uint64_t value; /* arithmetic wraps, and an INT32 is the low half */
    bool is_first_pending;
    uint64_t miniblock_count; /* in a block */
    uint64_t miniblock_size;  /* in values */

    uint64_t min_delta;
    struct unpack bit_widths; /* of the block's remaining miniblocks */

    const char *packed;
    unsigned bit_width;
    uint64_t miniblock_remaining;
};

void delta_start(struct delta_decoder *decoder, struct unpack in);
uint64_t delta_read_value(struct delta_decoder *decoder);

/* Returns the input that follows the integers, without advancing `decoder`. */
struct unpack delta_find_end(const struct delta_decoder *decoder);
