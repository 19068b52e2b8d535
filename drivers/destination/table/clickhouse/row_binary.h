/* Encodes values as RowBinary. The server stores these bytes unchecked, so every range and length is checked here. */
#pragma once

#include "base/row_arena.h"
#include "drivers/client/clickhouse/type.h"
#include "drivers/destination/table/field.h"

#define MALFORMED_DATA_COLUMN "malformed_data"

/* A zeroed encoder is ready. */
struct row_binary_encoder {
    struct row_arena documents;
    struct buf coerced, text;
};

/* Sets the storage, limits and sizes of `column` for `type`. A container counts as an array. */
void row_binary_describe_type(const struct ch_type *type, struct stored_column *column);

/* Appends `cell` as the type of `field->stored`, which is `type`; a JSON column has the type of a string. Returns NULL,
 * or the problem, in which case `out` may hold a part of the value. */
const char *row_binary_encode_cell(struct row_binary_encoder *encoder, struct buf *out, const struct field *field,
                                   const struct ch_type *type, const struct cell *cell);
void row_binary_encoder_free(struct row_binary_encoder *encoder);
