/* BigQuery's and Snowflake's responses. */
#include "drivers/client/rest/row_splitter.h"
#include "drivers/source/bigquery/rows.h"
#include "drivers/source/row_error.h"
#include "drivers/source/snowflake/rows.h"
#include "tests/fuzz/targets/fuzz.h"

/* Both take a line of columns and then a row. */
void fuzz_bigquery(struct span input)
{
    yyjson_doc *columns = json_parse(fuzz_line(&input));
    yyjson_doc *values = json_parse(input);
    struct bq_rows rows = {.big_numbers = true};
    struct source_row row = {0};
    if (fuzz_ok(bq_rows_describe(&rows, yyjson_doc_get_root(columns)))) {
        must(fuzz_ok(bq_rows_confirm(&rows, yyjson_doc_get_root(columns))));
        if (fuzz_ok(bq_rows_decode(&rows, yyjson_doc_get_root(values), &row)))
            fuzz_check_row(&row.row);
    }
    bq_rows_free(&rows);
    source_row_clear_error(&row);
    yyjson_doc_free(values);
    yyjson_doc_free(columns);
}

void fuzz_snowflake(struct span input)
{
    yyjson_doc *columns = json_parse(fuzz_line(&input));
    yyjson_doc *values = json_parse(input);
    struct sf_rows rows = {0};
    struct source_row row = {0};
    if (fuzz_ok(sf_rows_describe(&rows, yyjson_doc_get_root(columns))) &&
        fuzz_ok(sf_rows_decode(&rows, yyjson_doc_get_root(values), &row)))
        fuzz_check_row(&row.row);
    sf_rows_free(&rows);
    source_row_clear_error(&row);
    yyjson_doc_free(values);
    yyjson_doc_free(columns);
}

/* Appends each row that comes out, and a newline. False if some are not JSON. */
static bool split_in_steps(struct span response, size_t step, struct buf *rows, struct buf *envelope)
{
    struct row_splitter split = {.member = "\"rows\""};
    bool valid = true;
    for (size_t at = 0; at < response.len; at += step) {
        row_splitter_feed(&split, (struct span){response.data + at, MIN(step, response.len - at)});
        if (!split.count)
            continue;
        struct buf taken = row_splitter_take_rows(&split);
        yyjson_doc *doc = json_parse(buf_get_span(&taken));
        yyjson_arr_iter items = yyjson_arr_iter_with(yyjson_doc_get_root(doc));
        for (yyjson_val *row; (row = yyjson_arr_iter_next(&items)); buf_append_char(rows, '\n'))
            json_write_value(rows, row);
        valid &= doc != NULL;
        yyjson_doc_free(doc);
        buf_free(&taken);
    }
    buf_set(envelope, buf_get_span(&split.envelope));
    row_splitter_free(&split);
    return valid;
}

/* How a response is cut into pieces changes nothing. */
void fuzz_split(struct span input)
{
    struct buf rows[2] = {0};
    struct buf envelopes[2] = {0};
    bool valid = split_in_steps(input, 1, &rows[0], &envelopes[0]);
    valid &= split_in_steps(input, 29, &rows[1], &envelopes[1]);
    must(span_equal(buf_get_span(&envelopes[0]), buf_get_span(&envelopes[1])));
    must(!valid || span_equal(buf_get_span(&rows[0]), buf_get_span(&rows[1])));
    must(!json_is_valid(input) || json_is_valid(buf_get_span(&envelopes[0])));
    for (size_t i = 0; i < 2; i++) {
        buf_free(&rows[i]);
        buf_free(&envelopes[i]);
    }
}
