/* A run, and its two dry runs. Each adds to a summary that has been started. */
#pragma once

#include "runner/report/summary.h"
#include "runner/sync/run_options.h"

#define SAMPLE_KEYS 5

struct session;

struct error *run_model(const struct run_options *options, struct summary *summary);

/* A run that keeps its lease and connections in `*session`, which starts as NULL, for the next iteration. After an
 * error the session is closed and NULL again. The model must not change while the session is open. */
struct error *run_iteration(struct session **session, const struct run_options *options, struct summary *summary);

/* Releases the lease, and sets `*session` to NULL. */
void run_end_iterations(struct session **session);

/* What a run would send. The summary's counts are what it would acknowledge. */
struct plan_result {
    struct destination_plan plan;
    struct buf schema_changes;   /* DDL statements, one a line */
    struct buf samples[OP_KEEP]; /* up to SAMPLE_KEYS keys for each change_op, written with pack_span */
    struct buf rows; /* with run_options.keys: the text of each record that was read, written with pack_span */
    struct buf keys; /* run_options.keys, encoded and written with pack_span */
};

struct error *plan_model(const struct run_options *options, struct summary *summary, struct plan_result *result);
void plan_result_free(struct plan_result *result);

/* Tests the source, the query's columns, the state database and the destination's credentials, and sends no row.
 * `*section` is set to the model's section that a failure is about. */
struct error *check_model(const struct run_options *options, struct summary *summary, const char **section);
