#include "base/worker.h"

#include <stdlib.h>
#include <time.h>

#include "base/cancel.h"

struct thread_arguments {
    void *(*work)(void *context);
    void *context;
    struct cancel_scope scope;
};

static void *run_thread(void *allocated)
{
    const struct thread_arguments arguments = *(struct thread_arguments *)allocated;
    free(allocated);
    cancel_enter_scope(arguments.scope);
    return arguments.work(arguments.context);
}

void thread_start(pthread_t *thread, void *(*work)(void *context), void *context)
{
    struct thread_arguments *arguments = mem_new(sizeof(*arguments));
    *arguments = (struct thread_arguments){work, context, cancel_get_scope()};
    if (pthread_create(thread, NULL, run_thread, arguments) != 0)
        exit_immediately("cannot start a thread: raise the limit on processes or memory", 1);
}

void worker_start(struct worker *worker, void *(*work)(void *context), void *context)
{
    *worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .running = true};
    thread_start(&worker->thread, work, context);
}

bool worker_wait(struct worker *worker, int64_t ms)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanos = deadline.tv_nsec + ms % 1000 * 1000000;
    deadline = (struct timespec){deadline.tv_sec + ms / 1000 + nanos / 1000000000, nanos % 1000000000};
    if (!worker->stopping)
        pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &deadline);
    return !worker->stopping;
}

void worker_stop(struct worker *worker)
{
    if (!worker->running)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    worker->running = false;
}
