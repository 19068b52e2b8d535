/* How far a delivery has come. It is small, and each checkpoint stores all of it. */
#pragma once

#include "runner/ledger/sequence_set.h"

/* While a run may still be sending, any pending change may have been dispatched. */
#define DISPATCHED_END_UNKNOWN UINT64_MAX

/* An asynchronous job that the destination accepted, and whose end has not been seen. */
struct submitted_job {
    struct buf id;
    struct sequence_set changes;
};

/* A zeroed struct says that nothing was dispatched. */
struct delivery_progress {
    uint64_t dispatched_end;            /* no change at or past this sequence number was dispatched */
    struct sequence_set completed;      /* acknowledged, unless the journal has a rejection */
    bool is_partial;                    /* it stopped at timeouts.run or --limit */
    bool has_failed_delete;             /* a delete was rejected or timed out, so later upserts may precede it */
    int64_t deferred_deletes_remaining; /* those of PASS_DELETE_RETRY that have not been rejected again */
    struct submitted_job *jobs;
    size_t job_count;
};

/* Returns the job with `id`, which is added without changes if it is new. */
struct submitted_job *delivery_progress_get_job(struct delivery_progress *progress, struct span id) NEVER_NULL;
void delivery_progress_remove_job(struct delivery_progress *progress, struct span id);

void delivery_progress_pack(struct buf *out, const struct delivery_progress *progress);

/* `progress` must be zeroed. Returns false if `bytes` are corrupt. */
bool delivery_progress_unpack(struct span bytes, struct delivery_progress *progress);

/* Returns a deep copy. */
struct delivery_progress delivery_progress_copy(const struct delivery_progress *progress);
void delivery_progress_free(struct delivery_progress *progress);
