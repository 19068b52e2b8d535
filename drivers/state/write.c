/* Every write is a transaction that starts by checking the fencing token. */
#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "drivers/state/backend.h"

static struct error *mark_lease_lost(struct state *state)
{
    state->lease_expiry_ms = 0;
    return error_new(ERROR_LEASE_LOST, RETRY_LATER,
                     "no action is needed: the new holder resumes from the last checkpoint",
                     "lease lost for model \"%s\", shard %d/%d: another run has taken over, and fencing token %lld is "
                     "no longer current",
                     state->settings->model, state->lease.shard, state->lease.shards, (long long)state->lease.fence);
}

static struct error *update_ledger(struct state *state, const struct state_change *change)
{
    char *sql = mem_printf("UPDATE spillway_ledgers SET lease_until = (%s + $3) * $4, meta = coalesce($5, meta), "
                           "progress = coalesce($6, progress) WHERE id = $1 AND fence = $2 RETURNING id",
                           state->driver->now);
    int64_t found = 0;
    struct error *err =
        state_query(state, sql,
                    PARAMS(INT(state->lease.id), INT(state->lease.fence), INT(state->settings->lease_ms),
                           INT(!change->release), TEXT_SPAN(change->meta), BLOB(change->progress)),
                    &found);
    free(sql);
    return err || found ? err : mark_lease_lost(state);
}

static struct error *insert_history(struct state *state, const struct state_change *change)
{
    const struct datum tenant = TEXT(state->settings->tenant), model = TEXT(state->settings->model);
    char *prune = mem_printf("DELETE FROM spillway_runs WHERE tenant = $1 AND model = $2 AND ended < (SELECT %s - $3)",
                             state->driver->now);
    char *insert = mem_printf("INSERT INTO spillway_runs (tenant, model, ended, failed, summary) "
                              "VALUES ($1, $2, %s, $3, $4)",
                              state->driver->now);
    struct error *err = state_query(state, prune, PARAMS(tenant, model, INT(change->history_ms)), NULL);
    if (!err)
        err = state_query(state, insert, PARAMS(tenant, model, INT(change->failed), TEXT(change->summary)), NULL);
    free(prune);
    free(insert);
    return err;
}

static struct error *drop_ledgers(struct state *state, struct span ledger_ids)
{
    static const char *const statements[] = {
        "DELETE FROM spillway_pages WHERE ledger = $1",
        "DELETE FROM spillway_journal WHERE ledger = $1",
        "DELETE FROM spillway_ledgers WHERE id = $1",
    };
    struct error *err = NULL;
    for (size_t offset = 0; offset < ledger_ids.len; offset += sizeof(int64_t)) {
        int64_t id = 0;
        memcpy(&id, ledger_ids.data + offset, sizeof(id));
        for (size_t i = 0; !err && i < COUNT(statements); i++)
            err = state_query(state, statements[i], PARAMS(INT(id)), NULL);
    }
    return err;
}

static struct error *apply_change(struct state *state, const struct state_change *change)
{
    const struct datum ledger = INT(state->lease.id);
    struct error *err = NULL;
    if (change->clear_pages)
        err = state_query(state, "DELETE FROM spillway_pages WHERE ledger = $1", PARAMS(ledger), NULL);
    if (!err && (change->dropped_count || change->page_count))
        err = state->driver->replace_pages(state->backend, state->lease.id, change);
    if (!err && change->clear_journal)
        err = state_query(state, "DELETE FROM spillway_journal WHERE ledger = $1", PARAMS(ledger), NULL);
    /* After a COMMIT with an unknown outcome, the same part is written again with more events. */
    if (!err && change->journal.len)
        err = state_query(state,
                          "INSERT INTO spillway_journal VALUES ($1, $2, $3) "
                          "ON CONFLICT (ledger, number) DO UPDATE SET events = excluded.events",
                          PARAMS(ledger, INT(change->journal_number), BLOB(change->journal)), NULL);
    if (!err && change->note_name)
        err =
            state_query(state,
                        "INSERT INTO spillway_notes VALUES ($1, $2, $3, $4) "
                        "ON CONFLICT (tenant, model, name) DO UPDATE SET value = excluded.value",
                        PARAMS(TEXT(state->settings->tenant), TEXT(state_get_note_owner(state, change->note_name)),
                               TEXT(change->note_name), BLOB(change->note.data ? change->note : span_from_string(""))),
                        NULL);
    if (!err && change->summary)
        err = insert_history(state, change);
    if (!err)
        err = drop_ledgers(state, change->dropped_ledgers);
    return err;
}

struct error *state_begin_fenced(struct state *state, const struct state_change *change)
{
    pthread_mutex_lock(&state->lock);
    state->transaction_start_ms = clock_get_ms();
    struct error *err = state->driver->begin(state->backend, state->holder, NULL);
    return err ? err : update_ledger(state, change);
}

struct error *state_end_fenced(struct state *state, const struct state_change *change, struct error *err)
{
    err = state_end_transaction(state, err);
    if (!err && change->release)
        state->lease_expiry_ms = NO_DEADLINE;
    else if (!err)
        update_lease_expiry(state, state->transaction_start_ms);
    pthread_mutex_unlock(&state->lock);
    return err;
}

struct error *state_write(struct state *state, const struct state_change *change)
{
    struct error *err = state_begin_fenced(state, change);
    return state_end_fenced(state, change, err ? err : apply_change(state, change));
}
