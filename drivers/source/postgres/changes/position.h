/* Transaction visibility, and the position in the log that is stored between runs. */
#pragma once

#include "base/buf.h"

/* A zeroed list is empty. Each id includes its epoch. */
struct pg_xid_list {
    uint64_t *items;
    size_t count;
};

void pg_xid_list_parse(struct pg_xid_list *list, const char *text); /* replaces it with comma-separated numbers */
void pg_xid_list_format(struct buf *out, const struct pg_xid_list *list);
void pg_xid_list_remove(struct pg_xid_list *list, uint64_t xid);
void pg_xid_list_free(struct pg_xid_list *list);

struct pg_snapshot {
    uint64_t xmax;
    struct pg_xid_list in_progress;
};

void pg_snapshot_parse(struct pg_snapshot *snapshot, const char *text); /* XMIN:XMAX:XID,XID */
uint64_t pg_snapshot_add_epoch(const struct pg_snapshot *snapshot, uint32_t xid);
bool pg_snapshot_is_finished(const struct pg_snapshot *snapshot, uint64_t xid); /* committed and visible, or aborted */

/* Every transaction that committed before `lsn` has been delivered, except possibly those in `unresolved`. */
struct pg_position {
    uint64_t system_id;
    uint64_t timeline;
    uint64_t catalog_hash;
    uint64_t lsn;
    /* Transactions that were still in progress when the log up to `lsn` was skipped without decoding. One of them may
     * have been waiting for a synchronous standby, with its commit record already before `lsn`. */
    struct pg_xid_list unresolved;
};

bool pg_position_parse(struct pg_position *position, const char *text); /* false if `text` is NULL or malformed */
void pg_position_format(struct buf *out, const struct pg_position *position);

#define PG_LSN_FORMAT "%X/%X"
#define PG_LSN_ARGUMENTS(lsn) (unsigned)((lsn) >> 32), (unsigned)(lsn)
