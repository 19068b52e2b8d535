/* A lease is a ledger's row: a holder, an expiry on the database's clock, and a fencing token that each new holder
 * increments. It uses no session state, so it is safe behind a connection pooler. */
#include <stdlib.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "drivers/state/backend.h"

#define POLL_MS 100

char *format_holder_name(void)
{
    char host[256] = "";
    gethostname(host, sizeof(host) - 1);
    return mem_printf("%s %d %llu", host, getpid(), (unsigned long long)random_get_u64());
}

const _Atomic int64_t *state_get_lease_expiry(const struct state *state)
{
    return &state->lease_expiry_ms;
}

void update_lease_expiry(struct state *state, int64_t since_ms)
{
    /* The 15% margin covers the polling interval of cancellable waits, and clock drift. */
    state->lease_expiry_ms = since_ms + state->settings->lease_ms * 85 / 100;
}

static bool conflicts_with(const struct ledger_row *row, const struct ledger_row *requested)
{
    return row->generation != requested->generation || row->shard == requested->shard;
}

/* True if the lease expired without a release. A release sets the expiry to 0, decades before any real expiry. */
static bool is_abandoned(const struct ledger_row *row)
{
    return row->lease_remaining_ms <= 0 && row->lease_remaining_ms > -clock_get_wall_ms() / 2;
}

static const struct ledger_row *find_conflicting_lease(const struct lease_request *request,
                                                       const struct ledger_rows *rows, struct ledger_row *requested)
{
    const struct ledger_row *conflicting_lease = NULL;
    requested->generation = request->choose_generation(rows, request->context);
    for (size_t i = 0; i < rows->count; i++) {
        const struct ledger_row *row = &rows->items[i];
        if (conflicts_with(row, requested) &&
            row->lease_remaining_ms > (conflicting_lease ? conflicting_lease->lease_remaining_ms : 0))
            conflicting_lease = row;
    }
    return conflicting_lease;
}

/* Increments the fencing token of expired holders. If one has just renewed, the UPDATE does not match it and
 * `*is_available` becomes false. */
static struct error *fence_expired_holders(struct state *state, const struct ledger_rows *rows,
                                           const struct ledger_row *requested, bool *is_available)
{
    char *sql = mem_printf("UPDATE spillway_ledgers SET fence = fence + 1, lease_until = 0 "
                           "WHERE id = $1 AND lease_until <= %s RETURNING id",
                           state->driver->now);
    struct error *err = NULL;
    for (size_t i = 0; !err && *is_available && i < rows->count; i++) {
        if (!conflicts_with(&rows->items[i], requested) || !is_abandoned(&rows->items[i]))
            continue;
        int64_t found = 0;
        err = state_query(state, sql, PARAMS(INT(rows->items[i].id)), &found);
        *is_available = found != 0;
    }
    free(sql);
    return err;
}

static void store_lease(void *context, const struct datum *columns)
{
    struct ledger_row *lease = context;
    lease->id = columns[0].integer;
    lease->fence = columns[1].integer;
}

static struct error *try_acquire(struct state *state, const struct lease_request *request, struct ledger_rows *rows,
                                 struct ledger_row *requested)
{
    const struct state_settings *settings = state->settings;
    char *lock = mem_printf("%s/%s", settings->tenant, settings->model);
    char *sql = mem_printf("INSERT INTO spillway_ledgers (tenant, model, generation, shard, shards, holder, "
                           "lease_until, fence) VALUES ($1, $2, $3, $4, $5, $6, %s + $7, 1) "
                           "ON CONFLICT (tenant, model, generation, shard) DO UPDATE SET holder = excluded.holder, "
                           "lease_until = excluded.lease_until, fence = spillway_ledgers.fence + 1 RETURNING id, fence",
                           state->driver->now);
    struct error *err = state->driver->begin(state->backend, state->holder, lock);
    if (!err)
        err = state_query_ledgers(state, false, rows);
    bool is_available = !err && !find_conflicting_lease(request, rows, requested);
    if (is_available)
        err = fence_expired_holders(state, rows, requested, &is_available);
    int64_t renewed_ms = clock_get_ms();
    if (is_available && !err)
        err = state->driver->query(state->backend, sql,
                                   PARAMS(TEXT(settings->tenant), TEXT(settings->model), INT(requested->generation),
                                          INT(requested->shard), INT(requested->shards), TEXT(state->holder),
                                          INT(settings->lease_ms)),
                                   &(struct row_sink){store_lease, requested});
    if (!(err = state_end_transaction(state, err)) && requested->id) {
        state->lease = *requested;
        update_lease_expiry(state, renewed_ms);
    }
    free(sql);
    free(lock);
    return err;
}

static void evict_expired_holders(struct state *state, const struct ledger_rows *rows,
                                  const struct ledger_row *requested)
{
    for (size_t i = 0; state->driver->evict && i < rows->count; i++) {
        if (conflicts_with(&rows->items[i], requested) && is_abandoned(&rows->items[i]))
            state->driver->evict(state->backend, rows->items[i].holder);
    }
}

static struct error *new_lease_held_error(const struct ledger_row *conflicting_lease, int shards)
{
    return error_new(ERROR_LEASE_HELD, RETRY_LATER, "wait for that run to finish; this run sent nothing",
                     "another run%s holds the lease, on %.*s",
                     conflicting_lease->shards != shards && shards ? ", with another number of shards," : "",
                     (int)strcspn(conflicting_lease->holder, " "), conflicting_lease->holder);
}

struct error *state_acquire(struct state *state, struct lease_request *request)
{
    struct ledger_rows rows = {0};
    struct ledger_row requested = {.shard = request->shard, .shards = request->shards};
    struct error *err = NULL;
    int64_t deadline_ms = 0;
    pthread_mutex_lock(&state->lock);
    while (!err && !state->lease.id) {
        int64_t polled_ms = clock_get_ms();
        if ((err = state_query_ledgers(state, false, &rows)))
            break;
        const struct ledger_row *conflicting_lease = find_conflicting_lease(request, &rows, &requested);
        if (!conflicting_lease) {
            evict_expired_holders(state, &rows, &requested);
            err = try_acquire(state, request, &rows, &requested);
        } else if (!deadline_ms) {
            /* The holder may have been started with a longer state.lease. */
            deadline_ms =
                clock_get_ms() + MAX(conflicting_lease->lease_remaining_ms, state->settings->lease_ms) + POLL_MS;
            log_info("waiting for the lease, which a run on %.*s holds", (int)strcspn(conflicting_lease->holder, " "),
                     conflicting_lease->holder);
        } else {
            err = polled_ms > deadline_ms ? new_lease_held_error(conflicting_lease, request->shards)
                                          : cancel_sleep(POLL_MS);
        }
    }
    pthread_mutex_unlock(&state->lock);
    ledger_rows_free(&rows);
    request->generation = state->lease.generation;
    request->ledger_id = state->lease.id;
    return err;
}
