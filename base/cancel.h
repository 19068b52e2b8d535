/* Cancellation: by a signal, by a deadline, or by a lease that is about to expire.
 * Every wait lasts at most CANCEL_POLL_MS and is followed by cancel_check. */
#pragma once

#include "base/error.h"
#include "base/signal_handlers.h"

#define CANCEL_POLL_MS 100

/* How long a driver may spend cancelling its remote work. Nine seconds after a signal, the process exits regardless. */
#define CANCEL_CLEANUP_MS 3000

#define NO_DEADLINE INT64_MAX

/* The limits of the calling thread's work, on clock_get_ms. Each thread has its own scope, which starts as a copy of
 * the scope of the thread that created it (see thread_start). */
struct cancel_scope {
    int64_t deadline_ms;
    const _Atomic int64_t *lease_expiry_ms; /* NULL without a lease; must outlive every thread in the scope */
};

struct cancel_scope cancel_get_scope(void);

/* Both return the enclosing scope, for cancel_leave_scope. cancel_enter_deadline keeps the current lease. */
struct cancel_scope cancel_enter_scope(struct cancel_scope scope);
struct cancel_scope cancel_enter_deadline(int64_t deadline_ms);
void cancel_leave_scope(struct cancel_scope enclosing);

int64_t cancel_get_remaining_ms(void); /* until the deadline, at least 1: the value for a server-side timeout */
bool cancel_is_requested(void);
struct error *cancel_check(void); /* ERROR_SIGNAL, ERROR_LEASE_LOST, ERROR_DEADLINE or NULL */
struct error *cancel_sleep(int64_t ms);
