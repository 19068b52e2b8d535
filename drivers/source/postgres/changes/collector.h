/* Collects the values of the mapped columns from pgoutput messages. A transaction's values reach `result` only once
 * the current snapshot can see it; until then they are held, across reads. It does no I/O. */
#pragma once

#include "base/key.h"
#include "drivers/source/change_log.h"
#include "drivers/source/postgres/changes/pgoutput.h"
#include "drivers/source/postgres/changes/position.h"
#include "drivers/source/postgres/changes/span_set.h"

/* A listed table, or one of its partitions or inheritance children. */
struct pg_mapped_relation {
    uint32_t oid;
    size_t table_index;
    const struct table_mapping *table;
    bool is_partitioned; /* its rows are logged with the replica identity of their partition */

    /* From its last RELATION message. */
    bool has_layout;
    bool is_mappable; /* the log has the old and new value of every mapped column */
    size_t column_count;
    uint16_t column_indexes[KEY_PARTS_MAX];
};

enum pg_scan_cause { SCAN_NONE, SCAN_TRUNCATE, SCAN_MAPPING, SCAN_VALUE_MISSING };

struct pg_changes {
    struct span_set values; /* each is a varint table_index, then a span for each mapped column */
    int64_t event_count;
    bool is_over_limit; /* `values` was discarded */
    enum pg_scan_cause scan_cause;
    const char *scan_table;
};

/* A streamed transaction that is still in progress, or a committed one that the snapshot cannot see. */
struct pg_held_transaction {
    uint64_t xid;
    uint64_t commit_lsn; /* 0 while it is in progress */
    struct pg_changes changes;
    struct pg_held_transaction *next;
};

struct pg_collector {
    /* Set by the caller. */
    struct pg_mapped_relation *relations;
    size_t relation_count;
    struct change_limits limits;
    const struct pg_snapshot *snapshot;
    struct pg_xid_list *unresolved; /* a transaction is removed when its commit is decoded */

    struct pg_changes result;
    uint64_t decoded_lsn; /* every commit before it has been decoded */
    struct pg_held_transaction *held;
    struct pg_changes *current; /* NULL between transactions and between stream segments */
    uint64_t current_xid;
    bool is_streaming;
    struct buf encoded_values;
};

/* Empties `result`, then moves into it the held transactions that `snapshot` can now see. */
void pg_collector_begin_read(struct pg_collector *collector);

/* Returns an error for a malformed or out-of-order message. */
struct error *pg_collector_apply(struct pg_collector *collector, struct span data);

/* The LSN up to which every committed transaction has reached `result`. */
uint64_t pg_collector_get_safe_lsn(const struct pg_collector *collector);

/* Discards everything that was decoded, for a stream that restarts at `lsn`. */
void pg_collector_reset(struct pg_collector *collector, uint64_t lsn);
