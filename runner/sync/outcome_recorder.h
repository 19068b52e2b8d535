/* The callbacks of a change_stream: each outcome goes to the checkpointer, the summary and the audit log. */
#pragma once

#include "runner/ledger/delivery_sequence.h"
#include "runner/sync/extract.h"

enum ack_token_flag { TOKEN_IS_DEFERRED_DELETE = 1 };

struct outcome_counts {
    int64_t acked;
    int64_t rejected[OP_KEEP + 1]; /* by change_op */
    int64_t resolved;              /* acknowledged or rejected */
    int64_t in_doubt;
    int64_t acked_unconfirmed_upserts;
    int64_t destination_rejects;
    int64_t new_destination_rejects; /* of changes that were not rejected before */
    int64_t new_validation_rejects;  /* the same, before sending */
    long last_reject_status;
};

struct outcome_recorder {
    struct change_stream stream; /* first, so that a callback can find the recorder */
    struct session *session;
    const struct extract *extract; /* NULL if the changes have no rows, as in a resumed job */
    struct outcome_counts counts;
    struct sequence_set atomic_rejects; /* the changes that an atomic delivery leaves out */
    struct error *failure;              /* of a callback that cannot return it */

    struct record_file_reader messages, payloads;
    struct buf text;
};

/* Sets the report_* callbacks. The caller sets `next` and `find_shared_ids`, and may wrap `report_rejected`. */
void outcome_recorder_init(struct outcome_recorder *recorder, struct session *session, const struct extract *extract);

/* Frees the recorder, and returns its `failure`. */
struct error *outcome_recorder_finish(struct outcome_recorder *recorder);

struct error *outcome_recorder_reject(struct change_stream *stream, const struct change *change, long status,
                                      struct span reason);

/* Adds an acknowledgement to the audit log only, for a change of an atomic delivery that was committed. */
void outcome_recorder_audit_commit(struct outcome_recorder *recorder, const struct change *change);

/* Sets the token and the delivery id of `change`. Its outcome completes the sequence numbers from `from` to its own. */
void outcome_recorder_prepare(const struct outcome_recorder *recorder, struct change *change, uint64_t from,
                              uint64_t sequence);
