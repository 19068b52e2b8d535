/* A background thread, with the mutex and condition variable that it shares with its owner. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The new thread inherits the cancel scope of the caller. */
void thread_start(pthread_t *thread, void *(*work)(void *context), void *context);

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool running;
    bool stopping;
};

void worker_start(struct worker *worker, void *(*work)(void *context), void *context);

/* Waits at most `ms` for a broadcast of `changed`. The caller holds `lock`. Returns false after worker_stop. */
bool worker_wait(struct worker *worker, int64_t ms);

/* Sets `stopping` and joins the thread. Does nothing for a zeroed `worker`. */
void worker_stop(struct worker *worker);
