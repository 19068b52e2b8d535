/* Runs jobs on a background thread, one at a time. A zeroed struct is idle. */
#pragma once

#include "base/cancel.h"
#include "base/worker.h"

struct async_task {
    struct worker worker;
    struct error *(*job)(void *context); /* NULL when no job is running */
    void *context;
    struct cancel_scope scope; /* of the thread that started the job */
    struct error *job_error;
};

/* Starts `job`. The previous job must have been awaited. The caller must not touch `context` until async_task_wait. */
void async_task_start(struct async_task *task, struct error *(*job)(void *context), void *context);

/* Blocks until the current job ends, and returns its error. Each error is returned only once. */
struct error *async_task_wait(struct async_task *task);

/* Like async_task_wait, and also joins the thread. */
struct error *async_task_stop(struct async_task *task);
