/* Opens the state database, and reads from it. */
#include <stdlib.h>

#include "base/url.h"
#include "drivers/state/backend.h"
#include "drivers/state/migrations.h"

static const struct state_backend *find_backend(const char *url)
{
    static const struct state_backend *const backends[] = {&state_postgres, &state_sqlite};
    for (size_t i = 0; i < COUNT(backends); i++) {
        if (url_has_prefix(url, backends[i]->prefixes))
            return backends[i];
    }
    return NULL;
}

const char *state_check_url(const char *url)
{
    const struct state_backend *driver = find_backend(url);
    return driver ? driver->check_url(url) : "it starts with neither postgres:// nor sqlite:";
}

struct error *state_open(const struct state_settings *settings, bool write, struct state **out)
{
    struct state *state = *out = mem_new(sizeof(*state));
    state->settings = settings;
    state->driver = find_backend(settings->connection.url);
    state->holder = format_holder_name();
    pthread_mutex_init(&state->lock, NULL);
    struct error *err = state->driver->open(settings, write, &state->backend);
    return err ? err : state_prepare_schema(state, write);
}

struct error *state_check_writable(struct state *state)
{
    return state->driver->check_writable(state->settings, state->backend, state->format_version < STATE_FORMAT_VERSION);
}

void state_close(struct state *state)
{
    if (!state)
        return;
    if (state->backend)
        state->driver->close(state->backend);
    pthread_mutex_destroy(&state->lock);
    free(state->holder);
    free(state);
}

struct error *state_read_ledgers(struct state *state, bool all, struct ledger_rows *rows)
{
    pthread_mutex_lock(&state->lock);
    struct error *err = state_query_ledgers(state, all, rows);
    pthread_mutex_unlock(&state->lock);
    return err;
}

struct error *state_read_pages(struct state *state, int64_t ledger, uint64_t from, bool with_retries_only, size_t limit,
                               struct buf *pages)
{
    char *sql =
        mem_printf("SELECT last, data FROM spillway_pages WHERE ledger = %lld AND last >= %lld%s "
                   "ORDER BY last LIMIT %zu",
                   (long long)ledger, (long long)hash_to_sql(from), with_retries_only ? " AND owed > 0" : "", limit);
    pages->len = 0;
    pthread_mutex_lock(&state->lock);
    struct error *err = !state->format_version ? NULL : state->driver->select_pages(state->backend, sql, pages);
    pthread_mutex_unlock(&state->lock);
    free(sql);
    return err;
}

struct error *state_find_pages(struct state *state, int64_t ledger, const uint64_t *hashes, size_t count,
                               struct buf *pages)
{
    pages->len = 0;
    if (!state->format_version || !count)
        return NULL;
    pthread_mutex_lock(&state->lock);
    struct error *err = state->driver->find_pages(state->backend, ledger, hashes, count, pages);
    pthread_mutex_unlock(&state->lock);
    return err;
}

static void append_bytes(void *out, const struct datum *columns)
{
    buf_append_span(out, columns[0].bytes);
}

static void append_packed_span(void *out, const struct datum *columns)
{
    pack_span(out, columns[0].bytes);
}

struct error *state_read_journal(struct state *state, int64_t ledger, int64_t number, struct buf *events)
{
    events->len = 0;
    return state_read_rows(state, "SELECT events FROM spillway_journal WHERE ledger = $1 AND number = $2",
                           PARAMS(INT(ledger), INT(number)), (struct row_sink){append_bytes, events});
}

struct error *state_read_note(struct state *state, const char *name, struct buf *value)
{
    value->len = 0;
    return state_read_rows(state, "SELECT value FROM spillway_notes WHERE tenant = $1 AND model = $2 AND name = $3",
                           PARAMS(TEXT(state->settings->tenant), TEXT(state_get_note_owner(state, name)), TEXT(name)),
                           (struct row_sink){append_bytes, value});
}

struct error *state_read_history(struct state *state, const char *model, enum history_filter filter, int64_t limit,
                                 struct buf *summaries)
{
    return state_read_rows(
        state,
        "SELECT summary FROM spillway_runs WHERE tenant = $1 AND model = $2 AND failed >= $3 "
        "ORDER BY ended DESC, id DESC LIMIT $4",
        PARAMS(TEXT(state->settings->tenant), TEXT(model), INT(filter == HISTORY_FAILED), INT(limit)),
        (struct row_sink){append_packed_span, summaries});
}
