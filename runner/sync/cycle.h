/* One read of the source and one delivery. Each phase takes the results of the earlier ones, and returns its own:
 *
 *     read plan -> extract -> change set -> intent -> delivery result -> record
 */
#pragma once

#include "runner/sync/intent.h"
#include "runner/sync/strategy.h"

/* It must not move once it is initialized. */
struct cycle {
    enum cycle_kind kind;
    const struct sync_strategy *strategy;
    struct read_plan plan;
    struct extract extract;
    struct intent intent;
    struct change_set changes;
    bool is_skipped;  /* the strategy found that there is nothing to read */
    bool is_compared; /* cycle_compare succeeded */
};

void cycle_init(struct cycle *cycle, const struct session *session, enum cycle_kind kind);

/* Adds the drivers' counters to the summary. Unless `is_reusable`, it closes the connections. */
void cycle_free(struct cycle *cycle, struct session *session, bool is_reusable);

/* The phases up to the change set. Nothing is sent, and after a failure the ledger is as it was. */
struct error *cycle_compare(struct cycle *cycle, struct session *session);

/* The remaining phases. */
struct error *cycle_apply(struct cycle *cycle, struct session *session);
