/* RowBinary values as cells. */
#pragma once

#include "base/row_arena.h"
#include "drivers/client/clickhouse/type.h"

enum ch_fault { CH_FAULT_NONE, CH_FAULT_MALFORMED, CH_FAULT_TOO_LARGE };

/* If the input is incomplete, `in.failed` is set, and cells and `fault` are undefined. */
struct ch_decoder {
    struct unpack in;
    bool big_numbers;
    size_t json_max; /* for one cell */
    enum ch_fault fault;
    bool has_invalid_utf8;  /* inside the last value, whose cell is then null */
    struct row_arena arena; /* holds what cells do not borrow from `in` */
    struct row_arena element;
    struct buf json;
};

struct cell ch_decode(struct ch_decoder *decoder, const struct ch_type *type);
void ch_decoder_free(struct ch_decoder *decoder);
