#include "runner/ledger/generations.h"
#include "runner/ledger/status.h"

/* Writes the empty ledger and drops the others in one transaction. */
static struct error *replace_ledgers(struct state *state, int64_t ledger_id, const struct generations *generations)
{
    const struct stored_ledger *last_used = generations_find_last_used(generations);
    const struct meta meta = meta_after_reset(last_used ? &last_used->meta : &(struct meta){0});
    struct buf json = {0};
    struct buf dropped_ids = {0};
    meta_write_json(&json, &meta);
    for (size_t i = 0; i < generations->count; i++) {
        if (generations->ledgers[i].row->id != ledger_id)
            buf_append(&dropped_ids, &generations->ledgers[i].row->id, sizeof(int64_t));
    }
    struct error *err = state_write(state, &(struct state_change){.meta = buf_get_span(&json),
                                                                  .dropped_ledgers = buf_get_span(&dropped_ids),
                                                                  .release = true});
    buf_free(&json);
    buf_free(&dropped_ids);
    return err;
}

struct error *ledger_reset(const struct state_settings *settings, const struct reset_hook *hook, struct pool *pool,
                           struct ledger_status *status)
{
    const struct ledger_selector all_shards = {0};
    struct generations generations;
    struct state *state = NULL;
    struct lease_request request = {.choose_generation = generations_choose, .context = &all_shards};
    generations_init(&generations, &all_shards, NULL);
    struct error *err = state_open(settings, true, &state);
    if (!err && !(err = state_acquire(state, &request)) && !(err = generations_reload(&generations, state)) &&
        !(err = hook->call(hook->context, state))) {
        /* A corrupt ledger is one reason to reset. */
        error_free(ledger_read_status(&(struct ledger_query){.rows = &generations.owned_rows}, pool, status));
        err = replace_ledgers(state, request.ledger_id, &generations);
    }
    generations_free(&generations);
    state_close(state);
    return err;
}
