/* The audit log: one row of spillway_deliveries for each delivery outcome of a model that sets `audit`. */
#pragma once

#include "drivers/state/state.h"

/* In `key` and `payload`, a NUL or an invalid UTF-8 byte is stored as \xNN, because a text column cannot hold it. */
struct audit_record {
    struct span key;     /* as written for --key */
    const char *op;      /* "add", "change" or "remove" */
    const char *outcome; /* "acked", "rejected" or "in_doubt" */
    int status;          /* the destination's status code; 0 is stored as NULL */
    int64_t time_ms;     /* since 1970 */
    struct span payload; /* the record that was sent; empty is stored as NULL */
};

/* A batch is a series of packed records. An unpacked record borrows from the batch. */
void audit_pack_record(struct buf *batch, const struct audit_record *record);
bool audit_unpack_record(struct unpack *batch, struct audit_record *record); /* false at the end of `batch` */

/* Inserts `batch` in one transaction, which is fenced and renews the lease like state_write. */
struct error *state_append_audit(struct state *state, struct span batch);

/* Deletes the model's records older than `keep_ms`, in fenced transactions of bounded size. */
struct error *state_prune_audit(struct state *state, int64_t keep_ms);

/* Replaces `batch` with the latest `limit` records of `key`, newest first. Needs no lease. */
struct error *state_read_audit(struct state *state, struct span key, int64_t limit, struct buf *batch);
