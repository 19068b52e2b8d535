#include "base/retry.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/hash.h"

#define BACKOFF_FIRST_MS 200
#define BACKOFF_MAX_MS 30000

int64_t retry_get_backoff_ms(int attempt)
{
    int64_t ceiling = MIN((int64_t)BACKOFF_FIRST_MS << MIN(attempt, 10), BACKOFF_MAX_MS);
    return ceiling / 2 + (int64_t)(random_get_u64() % (uint64_t)(ceiling / 2));
}

enum retry_decision retry_decide(const struct retry_input *input, int64_t *wait_ms)
{
    int64_t budget_left_ms = input->budget_ms - input->elapsed_ms;
    int64_t backoff_ms = retry_get_backoff_ms(input->attempt);
    bool has_delay = input->retry_after_ms > 0;
    /* The clock truncates to milliseconds, so one more guarantees that the whole delay has passed. */
    *wait_ms = has_delay ? input->retry_after_ms + 1 : MIN(backoff_ms, budget_left_ms);
    if (has_delay && input->retry_after_ms > MIN(input->budget_ms, input->remaining_ms))
        return RETRY_DELAY_TOO_LONG;
    if (budget_left_ms <= 0)
        return RETRY_BUDGET_EXHAUSTED;
    return *wait_ms > input->remaining_ms ? RETRY_PAST_DEADLINE : RETRY_AFTER_WAIT;
}

static bool is_abandoned(const struct retry_state *state)
{
    return state->is_abandoned && *state->is_abandoned;
}

struct error *retry_wait(struct retry_state *state, struct error *failure, int64_t retry_after_ms)
{
    int64_t now_ms = clock_get_ms();
    if (!state->failure_count)
        state->first_failure_ms = now_ms;
    const struct retry_input input = {.attempt = state->failure_count++,
                                      .retry_after_ms = retry_after_ms,
                                      .budget_ms = state->budget_ms,
                                      .elapsed_ms = now_ms - state->first_failure_ms,
                                      .remaining_ms = cancel_get_remaining_ms()};
    int64_t wait_ms = 0;
    if (failure->retry == RETRY_NEVER || retry_decide(&input, &wait_ms) != RETRY_AFTER_WAIT)
        return failure;
    for (; wait_ms > 0; wait_ms -= CANCEL_POLL_MS) {
        if (is_abandoned(state))
            return failure;
        struct error *cancellation = cancel_sleep(MIN(wait_ms, CANCEL_POLL_MS));
        if (cancellation)
            return error_keep_first(cancellation, failure);
    }
    error_free(failure);
    return NULL;
}
