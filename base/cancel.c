#include "base/cancel.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"

#define SERVER_TIMEOUT_MAX_MS ((int64_t)INT32_MAX) /* servers take their timeouts as 32-bit milliseconds */

static _Thread_local struct cancel_scope current_scope = {.deadline_ms = NO_DEADLINE};

struct cancel_scope cancel_get_scope(void)
{
    return current_scope;
}

struct cancel_scope cancel_enter_scope(struct cancel_scope scope)
{
    struct cancel_scope enclosing = current_scope;
    current_scope = scope;
    return enclosing;
}

struct cancel_scope cancel_enter_deadline(int64_t deadline_ms)
{
    return cancel_enter_scope((struct cancel_scope){deadline_ms, current_scope.lease_expiry_ms});
}

void cancel_leave_scope(struct cancel_scope enclosing)
{
    current_scope = enclosing;
}

static bool is_lease_expired(int64_t now_ms)
{
    return current_scope.lease_expiry_ms && now_ms >= *current_scope.lease_expiry_ms;
}

int64_t cancel_get_remaining_ms(void)
{
    int64_t remaining_ms = current_scope.deadline_ms - clock_get_ms();
    return MAX(1, MIN(remaining_ms, SERVER_TIMEOUT_MAX_MS));
}

bool cancel_is_requested(void)
{
    int64_t now_ms = clock_get_ms();
    return cancel_get_signal() || is_lease_expired(now_ms) || now_ms >= current_scope.deadline_ms;
}

struct error *cancel_check(void)
{
    int64_t now_ms = clock_get_ms();
    if (cancel_get_signal())
        return error_new(ERROR_SIGNAL, RETRY_LATER, "the next run resumes from the last checkpoint", "stopped by SIG%s",
                         sigabbrev_np(cancel_get_signal()));
    if (is_lease_expired(now_ms))
        return error_new(ERROR_LEASE_LOST, RETRY_LATER,
                         "check that the state database is up; raise state.lease if this machine stalls for long",
                         "the lease could not be renewed in time, so the run stopped");
    if (now_ms >= current_scope.deadline_ms)
        return error_new(ERROR_DEADLINE, RETRY_LATER, "raise timeouts.run, or narrow the query with a cursor",
                         "the run reached timeouts.run");
    return NULL;
}

struct error *cancel_sleep(int64_t ms)
{
    int64_t end_ms = clock_get_ms() + ms;
    struct error *err = NULL;
    for (int64_t remaining_ms = ms; !(err = cancel_check()) && remaining_ms > 0; remaining_ms = end_ms - clock_get_ms())
        poll(NULL, 0, (int)MIN(remaining_ms, CANCEL_POLL_MS));
    return err;
}
