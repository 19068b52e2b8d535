/* Runs the selected models of a catalog in dependency order, up to --jobs at once, each in its own process. */
#pragma once

#include "runner/commands/model_process.h"

enum task_state {
    TASK_WAITING,
    TASK_RUNNING,
    TASK_FINISHED,  /* `report` is of this pass */
    TASK_SKIPPED,   /* a dependency failed, or a signal arrived; `report` says so */
    TASK_POSTPONED, /* it failed in an earlier pass, which `report` is of, and its backoff has not elapsed */
    TASK_UNSELECTED,
};

/* One model. With --every, a task lasts for as long as the model's definition is unchanged. */
struct task {
    uint64_t definition_hash;
    enum task_state state;
    const struct task *blocker; /* the failed task that keeps this one's dependents from running; or NULL */
    struct model_process process;
    struct run_report report;
    int failure_count;
    int64_t retry_ms;
};

/* The caller sets `invocation` and zeroes the other fields. */
struct scheduler {
    const struct invocation *invocation;
    struct task *tasks; /* one for each entry of the catalog, at its index */
    size_t task_count;
    struct connection_state *connections;
    size_t connection_count;
};

/* Runs each selected model of the invocation's catalog once. The catalog may be reloaded between passes. */
void scheduler_run_pass(struct scheduler *scheduler);
void scheduler_close(struct scheduler *scheduler);
