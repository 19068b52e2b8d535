/* One server process sends rows more slowly than Spillway takes them, so a large read is cut into ranges. */
#pragma once

#include "drivers/source/postgres/session.h"
#include "drivers/sql/sql.h"

#define PG_PARTS_MAX PG_WAITERS_MAX

/* The statements are allocated in the session's pool. */
struct pg_split {
    const char *unsplit;             /* the statement that reads every row */
    const char *parts[PG_PARTS_MAX]; /* statements that, in one snapshot, read each of those rows once */
    size_t count;                    /* 0 unless splitting is safe and faster */
};

/* Plans `read` for at most `connections`, and sets `is_shard_filtered` and `estimated_rows` in `info`. */
struct error *pg_split_plan(struct pg_session *session, const struct sql_read *read, size_t connections,
                            struct pg_split *split, struct scan_info *info);
