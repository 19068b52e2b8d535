/* COPY's text format, which covers every type. */
#pragma once

#include "base/row_arena.h"
#include "drivers/destination/table/coerce.h"

/* A zeroed encoder is ready. */
struct text_encoder {
    struct row_arena arena;
    struct buf literal, coerced, bytes;
};

/* Appends a cell that field_coerce_cell has accepted. Returns NULL, or the problem with an element or a member. */
const char *text_encode_cell(struct text_encoder *encoder, struct buf *out, const struct stored_column *column,
                             const struct cell *cell);
void text_encoder_free(struct text_encoder *encoder);
