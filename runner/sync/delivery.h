/* Phase 5 of a cycle: passes the change set to the destination, one pass at a time. */
#pragma once

#include "runner/sync/change_set.h"
#include "runner/sync/outcome_recorder.h"

enum delivery_end {
    DELIVERY_COMPLETE,        /* every change is acknowledged or rejected */
    DELIVERY_PARTIAL,         /* it made progress, and stopped at timeouts.run or --limit */
    DELIVERY_FAILED,          /* the checkpointer knows which changes were dispatched */
    DELIVERY_COMMIT_IN_DOUBT, /* only the destination knows whether its transaction was committed */
};

struct delivery_result {
    enum delivery_end end;
    bool is_committed;
    bool has_events_for_other_keys; /* than change_set.pending_keys */
    struct outcome_counts counts;
};

/* Sets `result` after a failure too. DELIVERY_PARTIAL is not an error. */
struct error *deliver_changes(struct session *session, const struct extract *extract, const struct change_set *changes,
                              struct delivery_result *result);

/* Asks the destination what the delivery would cost, and sends nothing. */
struct error *plan_delivery(struct session *session, const struct extract *extract, const struct change_set *changes,
                            struct destination_plan *plan);
