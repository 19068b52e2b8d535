/* Turns PostgreSQL's two wire formats into cells. Both refuse damaged input and never read past it. */
#pragma once

#include "drivers/client/postgres/copy_binary.h"
#include "drivers/source/postgres/types.h"

#define PG_DIMENSIONS_MAX 6

enum pg_decode_status { PG_DECODED, PG_MALFORMED, PG_NOT_UTF8 };

/* One for each column. The caller sets `type` and `big_numbers`, and zeroes the rest. */
struct pg_decoder {
    const struct pg_type *type;
    bool big_numbers;

    struct buf output;  /* backs the last cell, unless that points into the input */
    struct buf element; /* the same for an array's elements */
};

static inline bool pg_has_binary(const struct pg_type *type)
{
    return (type->kind == PG_ARRAY ? type->element : type)->kind < PG_ARRAY;
}

/* Each takes a value that is not null. */
enum pg_decode_status pg_from_binary(struct pg_decoder *decoder, struct span value, struct cell *cell);
enum pg_decode_status pg_from_text(struct pg_decoder *decoder, struct span value, struct cell *cell);

static inline void pg_decoder_free(struct pg_decoder *decoder)
{
    buf_free(&decoder->output);
    buf_free(&decoder->element);
}
