/* The thread that renews the lease and stores a delivery's progress and journal, so that sending never waits for the
 * state database. Call these functions from one other thread. */
#pragma once

#include "base/worker.h"
#include "drivers/state/audit.h"
#include "runner/ledger/delivery_progress.h"
#include "runner/ledger/entry_codec.h"

/* A zeroed struct has not been started: it tracks progress and stores nothing. All members are private. */
struct checkpointer {
    struct worker worker;
    struct state *state;
    int64_t lease_ms;
    pthread_mutex_t save_lock; /* held during a save, and taken before worker.lock */

    /* Guarded by worker.lock. */
    struct delivery_progress progress;
    struct buf unsaved_events;
    struct buf unsaved_audit_records;
    int64_t journal_part_count;
    int64_t update_count, saved_update_count;
    int64_t oldest_unsaved_ms; /* 0 if every update is saved */
};

void checkpointer_start(struct checkpointer *checkpointer, struct state *state, int64_t lease_ms);
void checkpointer_stop(struct checkpointer *checkpointer);

/* Begins to track a delivery whose stored state is `progress` and `journal_part_count` parts. Drops unsaved updates. */
void checkpointer_begin(struct checkpointer *checkpointer, const struct delivery_progress *progress,
                        int64_t journal_part_count);

/* Add an event before the range that contains its change, so that no checkpoint has the range without the event. */
void checkpointer_add_event(struct checkpointer *checkpointer, const struct journal_event *event);
void checkpointer_complete_range(struct checkpointer *checkpointer, uint64_t from, uint64_t to);

void checkpointer_add_audit_record(struct checkpointer *checkpointer, const struct audit_record *record);
void checkpointer_record_failed_delete(struct checkpointer *checkpointer);
void checkpointer_record_deferred_delete_rejected(struct checkpointer *checkpointer);
void checkpointer_add_job_range(struct checkpointer *checkpointer, struct span job_id, uint64_t from, uint64_t to);
void checkpointer_remove_job(struct checkpointer *checkpointer, struct span job_id);

/* Records that no change at or past `dispatched_end` was dispatched, or will be. */
void checkpointer_end_dispatch(struct checkpointer *checkpointer, uint64_t dispatched_end, bool is_partial);

/* The result is valid until the next update. */
const struct delivery_progress *checkpointer_get_progress(const struct checkpointer *checkpointer);
bool checkpointer_has_events(struct checkpointer *checkpointer);

/* Waits while updates have gone unsaved for a second, which bounds what a kill repeats. */
struct error *checkpointer_wait_for_backlog(struct checkpointer *checkpointer);

struct error *checkpointer_flush(struct checkpointer *checkpointer);

/* Drops the unsaved progress, when the run's last write makes it redundant. Audit records are saved first. */
struct error *checkpointer_discard_unsaved(struct checkpointer *checkpointer);
