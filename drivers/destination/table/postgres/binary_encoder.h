/* COPY's binary format, which the server parses faster than text. It covers the common types and values. */
#pragma once

#include "base/row_arena.h"
#include "drivers/destination/table/coerce.h"

/* A zeroed encoder is ready. */
struct binary_encoder {
    struct row_arena arena;
    struct buf element;
};

/* Appends a cell that field_coerce_cell has accepted. If it returns false, `out` may hold a part of the cell. */
bool binary_encode_cell(struct binary_encoder *encoder, struct buf *out, const struct stored_column *column,
                        const struct cell *cell);
void binary_encoder_free(struct binary_encoder *encoder);
