/* The retry policy: jittered exponential backoff, Retry-After, a time budget and the deadline. An event loop calls
 * retry_decide. Blocking code calls retry_wait:
 *
 *     struct retry_state retry = {.budget_ms = ...};
 *     while ((err = attempt(&retry_after_ms)) && !(err = retry_wait(&retry, err, retry_after_ms)))
 *         continue;
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct retry_input {
    int attempt;            /* the one that failed, from 0 */
    int64_t retry_after_ms; /* the delay that the server asked for; 0 or less if none */
    int64_t budget_ms;      /* how long failures may continue */
    int64_t elapsed_ms;     /* since the first of the consecutive failures */
    int64_t remaining_ms;   /* until the deadline */
};

enum retry_decision {
    RETRY_AFTER_WAIT,
    RETRY_DELAY_TOO_LONG, /* `retry_after_ms` exceeds `budget_ms` or `remaining_ms` */
    RETRY_BUDGET_EXHAUSTED,
    RETRY_PAST_DEADLINE,
};

/* Sets `*wait_ms` whatever the decision. */
enum retry_decision retry_decide(const struct retry_input *input, int64_t *wait_ms);

int64_t retry_get_backoff_ms(int attempt); /* 100 to 200 ms for attempt 0, doubling up to 30 s */

struct retry_state {
    int64_t budget_ms;
    const atomic_bool *is_abandoned; /* optional: another thread sets it to end the wait */
    int failure_count;               /* consecutive; set it to 0 after progress to restart the budget */
    int64_t first_failure_ms;
};

/* Takes ownership of `failure`. If another attempt is allowed, waits and returns NULL. Otherwise returns `failure`, or
 * the error of a cancellation during the wait. */
struct error *retry_wait(struct retry_state *state, struct error *failure, int64_t retry_after_ms);
