/* A row as the spool stores it and the ledger hashes it. Values stay binary, since most are never sent.
 *
 * Each cell that is not null is a 64-bit word of its field's tag and its kind, followed by its value. A zero word ends
 * the row. An array for a child table is such a word, then a 1 byte and a row for each element, then a 0 byte. */
#pragma once

#include "base/row_arena.h"
#include "drivers/destination/table/layout.h"

#define RECORD_KIND_BITS 0xffU

struct row_encoder {
    struct layout *layout;
    bool checks_values; /* it calls field_check_value for each cell of an existing column */
    struct row_arena scratch;
    struct buf coerced;
};

struct error *row_encoder_write(struct row_encoder *encoder, const struct row *row, struct buf *out);
void row_encoder_free(struct row_encoder *encoder);
