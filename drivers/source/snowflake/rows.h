/* Snowflake's columns and rows, in the SQL API's format `jsonv2`: each row is an array of strings and nulls. */
#pragma once

#include "base/json.h"
#include "base/row_arena.h"
#include "drivers/source/source.h"

/* Starts zeroed. */
struct sf_rows {
    struct pool pool;
    struct column *columns;
    struct cell *cells;
    size_t count;
    struct row_arena arena;
    struct buf normalized;
};

/* Returns the expression that selects `column` without loss, with @ for its name; NULL if it needs none. */
const char *sf_get_text_conversion(const struct column *column);

/* `row_type` is a result's list of columns. */
struct error *sf_rows_describe(struct sf_rows *rows, yyjson_val *row_type);

/* Fails unless the values of `row_type` can be read as those that were described. A converted column is text. */
struct error *sf_rows_confirm(struct sf_rows *rows, yyjson_val *row_type);

/* `row` is valid until the next call, and no longer than `json`. An invalid value sets its `row_error`. */
struct error *sf_rows_decode(struct sf_rows *rows, yyjson_val *json, struct source_row *row);
void sf_rows_free(struct sf_rows *rows);
