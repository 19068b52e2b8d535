#include "drivers/state/audit.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "drivers/state/backend.h"

/* Small enough that one transaction ends well within a lease. */
#define PRUNE_ROWS_MAX 20000

#define STATE_FORMAT_WITH_AUDIT 2

static const struct state_change renewal_only;

struct error *state_append_audit(struct state *state, struct span batch)
{
    if (!batch.len)
        return NULL;
    struct error *err = state_begin_fenced(state, &renewal_only);
    return state_end_fenced(state, &renewal_only,
                            err ? err : state->driver->insert_audit(state->backend, state->settings, batch));
}

static void count_row(void *row_count, const struct datum *columns)
{
    (void)columns;
    ++*(int64_t *)row_count;
}

struct error *state_prune_audit(struct state *state, int64_t keep_ms)
{
    const struct state_backend *driver = state->driver;
    char *sql = mem_printf("DELETE FROM spillway_deliveries WHERE %s IN (SELECT %s FROM spillway_deliveries "
                           "WHERE tenant = $1 AND model = $2 AND time < %s ORDER BY time LIMIT $4) RETURNING 1",
                           driver->row_id, driver->row_id, driver->audit_cutoff_sql);
    const struct datum *params = PARAMS(TEXT(state->settings->tenant), TEXT(state->settings->model),
                                        INT(MIN(keep_ms, clock_get_wall_ms())), INT(PRUNE_ROWS_MAX));
    struct error *err = NULL;
    int64_t row_count = 0;
    /* After a cancellation, the next run deletes the rest. */
    do {
        row_count = 0;
        if (!(err = state_begin_fenced(state, &renewal_only)))
            err = driver->query(state->backend, sql, params, &(struct row_sink){count_row, &row_count});
        err = state_end_fenced(state, &renewal_only, err);
    } while (!err && row_count == PRUNE_ROWS_MAX && !cancel_is_requested());
    free(sql);
    return err;
}

static void append_record(void *batch, const struct datum *columns)
{
    struct pool pool = {0};
    audit_pack_record(batch, &(struct audit_record){
                                 .key = columns[0].bytes,
                                 .op = pool_copy(&pool, columns[1].bytes.data, columns[1].bytes.len),
                                 .outcome = pool_copy(&pool, columns[2].bytes.data, columns[2].bytes.len),
                                 .status = (int)columns[3].integer,
                                 .time_ms = columns[4].integer,
                                 .payload = columns[5].bytes,
                             });
    pool_free(&pool);
}

struct error *state_read_audit(struct state *state, struct span key, int64_t limit, struct buf *batch)
{
    batch->len = 0;
    if (state->format_version < STATE_FORMAT_WITH_AUDIT)
        return NULL;
    struct buf packed_key = {0};
    pack_sql_text(&packed_key, key);
    struct unpack in = unpack_from_span(buf_get_span(&packed_key));
    const struct datum stored_key = TEXT_SPAN(unpack_span(&in));
    /* The `|| ''` keeps the planner off spillway_deliveries_time, through which it would scan the whole model. */
    char *sql = mem_printf("SELECT key, op, outcome, status, %s, record FROM spillway_deliveries "
                           "WHERE substr(key, 1, 200) = substr($3, 1, 200) AND key = $3 AND tenant || '' = $1 "
                           "AND model || '' = $2 ORDER BY time DESC, %s DESC LIMIT $4",
                           state->driver->audit_time_ms_sql, state->driver->row_id);
    struct error *err = state_read_rows(
        state, sql, PARAMS(TEXT(state->settings->tenant), TEXT(state->settings->model), stored_key, INT(limit)),
        (struct row_sink){append_record, batch});
    free(sql);
    buf_free(&packed_key);
    return err;
}
