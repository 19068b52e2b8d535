/* Runs one model in this process, once or repeatedly, and reports each run. */
#pragma once

#include "runner/commands/command.h"

/* The caller sets `invocation` and zeroes the other fields; it may then set `connection_state`. */
struct model_runner {
    const struct invocation *invocation;
    struct shared_region *connection_state; /* NULL for a private one */

    struct shared_region *private_state;
    struct model *model;
    uint64_t model_signature;
    struct run_options options;
    struct session *session;
    bool has_succeeded;
    int64_t metrics_published_ms;
};

/* A zeroed struct is empty. */
struct run_report {
    int exit_status;
    bool is_idle;
    bool writes_to_stdout;
    struct buf summary;             /* JSON */
    struct buf termination_message; /* see termination_format */
};

/* Reads the model of `entry` and its secrets, runs it, logs the outcome and publishes the metrics. With --every, the
 * lease and the connections are kept for the next call, unless the model or a secret has changed by then. */
void model_runner_run(struct model_runner *runner, const struct catalog_entry *entry, struct run_report *report);
void model_runner_close(struct model_runner *runner);

struct summary;

/* Replaces the content of `report`. */
void run_report_set(struct run_report *report, const struct summary *summary, const struct error *err);
void run_report_free(struct run_report *report);

/* With --every: the least time between the last of `failure_count` consecutive failures and the next iteration. */
int64_t get_retry_delay_ms(int failure_count);
bool is_failure_status(int exit_status);
