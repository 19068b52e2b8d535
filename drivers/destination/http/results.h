/* Reads each row's result from one or more responses, as `results` or `job.results` describes them. */
#pragma once

#include "base/json.h"
#include "base/name_set.h"
#include "drivers/destination/http/batch.h"

/* It points into the parsed responses. */
struct row_result {
    bool has_entry;
    enum response_action action;
    long status;        /* the row's own, or 0 */
    yyjson_val *reason; /* NULL if there is only `default_reason` */
    const char *default_reason;
    struct span code;
    struct span id;
};

/* The lists to read from one response. */
enum results_part { RESULTS_ITEMS = 1, RESULTS_ERRORS = 2, RESULTS_ALL = 3 };

/* A zeroed struct is ready for results_begin. It reuses its memory. */
struct results {
    struct row_result *rows;
    bool is_ambiguous;       /* a failure matches no row, so only bisection can find its row */
    const char *parse_error; /* why the responses cannot be read, without any of their content; else NULL */

    const struct batch *batch;
    const struct results_config *config;
    bool is_partial; /* a row need not have an entry */
    bool has_items;
    bool has_batch_result; /* one entry stands for every row */
    size_t item_count;
    size_t error_count;
    yyjson_val *unmatched_entry; /* the last failure that matches no row */
    yyjson_doc **docs;
    size_t doc_count;
    size_t capacity;
    struct buf correlation_text; /* each row's correlation id, packed */
    struct name_set correlation_ids;
    size_t *rows_by_id_index;
};

/* With `is_partial`, a row without an entry is left as ACTION_OK with `has_entry` false, and is not rejected. */
void results_begin(struct results *results, const struct results_config *config, const struct batch *batch,
                   bool is_partial);
void results_add_response(struct results *results, enum results_part part, long status, struct span body, bool is_csv);
void results_finish(struct results *results);
void results_free(struct results *results);
