#include "base/async_task.h"

static void *run_job_loop(void *context)
{
    struct async_task *task = context;
    pthread_mutex_lock(&task->worker.lock);
    while (task->job || worker_wait(&task->worker, INT32_MAX)) {
        if (!task->job)
            continue;
        pthread_mutex_unlock(&task->worker.lock);
        cancel_enter_scope(task->scope);
        struct error *err = task->job(task->context);
        pthread_mutex_lock(&task->worker.lock);
        task->job_error = err;
        task->job = NULL;
        pthread_cond_broadcast(&task->worker.changed);
    }
    pthread_mutex_unlock(&task->worker.lock);
    return NULL;
}

void async_task_start(struct async_task *task, struct error *(*job)(void *context), void *context)
{
    if (!task->worker.running)
        worker_start(&task->worker, run_job_loop, task);
    pthread_mutex_lock(&task->worker.lock);
    task->job = job;
    task->context = context;
    task->scope = cancel_get_scope();
    pthread_mutex_unlock(&task->worker.lock);
    pthread_cond_broadcast(&task->worker.changed);
}

struct error *async_task_wait(struct async_task *task)
{
    if (!task->worker.running)
        return NULL;
    pthread_mutex_lock(&task->worker.lock);
    while (task->job)
        worker_wait(&task->worker, INT32_MAX);
    struct error *err = task->job_error;
    task->job_error = NULL;
    pthread_mutex_unlock(&task->worker.lock);
    return err;
}

struct error *async_task_stop(struct async_task *task)
{
    struct error *err = async_task_wait(task);
    worker_stop(&task->worker);
    return err;
}
