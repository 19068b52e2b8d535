/* Errors that affect one row: see source_row.row_error. */
#pragma once

#include "drivers/source/source.h"

/* The most bytes to buffer for one row. It exceeds `row_limit`, so that the key of an oversized row can be read and
 * only that row is rejected. A row that is larger still fails the read. */
static inline int64_t source_get_buffer_limit(int64_t row_limit)
{
    return MAX(row_limit, 16 << 20) + (16 << 20);
}

/* Takes ownership of `err`. A row keeps its first error. */
static inline void source_row_set_error(struct source_row *row, struct error *err)
{
    row->row_error = error_keep_first((struct error *)row->row_error, err);
}

/* Call it before each row, and when closing. */
static inline void source_row_clear_error(struct source_row *row)
{
    if (row->row_error) {
        error_free((struct error *)row->row_error);
        row->row_error = NULL;
    }
}
