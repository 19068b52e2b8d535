/* BigQuery's schema and rows: {"f":[{"v":...},...]}, with timestamps as microseconds. */
#pragma once

#include "base/json.h"
#include "base/row_arena.h"
#include "drivers/source/source.h"

struct bq_field;

struct bq_fields {
    struct column *columns;
    struct bq_field *fields;
    size_t count;
};

/* The caller sets `big_numbers`, and zeroes the rest. */
struct bq_rows {
    bool big_numbers;
    struct pool pool;
    struct bq_fields top;
    struct cell *cells;
    struct row_arena arena;
    struct buf nested;
};

/* `fields` is a schema's list of them. */
struct error *bq_rows_describe(struct bq_rows *rows, yyjson_val *fields);

/* Fails unless `fields` are those that were described. */
struct error *bq_rows_confirm(struct bq_rows *rows, yyjson_val *fields);

/* `row` is valid until the next call, and no longer than `json`. An invalid value sets its `row_error`. */
struct error *bq_rows_decode(struct bq_rows *rows, yyjson_val *json, struct source_row *row);
void bq_rows_free(struct bq_rows *rows);
