#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "runner/commands/formatting.h"
#include "runner/commands/model_selection.h"
#include "runner/commands/state_snapshot.h"
#include "runner/sync/change_capture.h"

struct model_status {
    const char *model;
    const char *tenant;
    struct ledger_rows rows;
    struct ledger_status ledger;
    const char *cursor; /* or NULL */
    yyjson_doc *last_run, *last_failure;
    const char *slot; /* NULL unless the model has `changes` and its source could be asked */
    struct change_log_status slot_status;
};

static struct error *read_latest_run(struct state *state, const char *model, enum history_filter filter,
                                     yyjson_doc **run)
{
    struct buf runs = {0};
    struct error *err = state_read_history(state, model, filter, 1, &runs);
    struct unpack in = unpack_from_span(buf_get_span(&runs));
    *run = in.remaining ? json_parse(unpack_span(&in)) : NULL;
    buf_free(&runs);
    return err;
}

static struct error *read_status(struct pool *pool, const struct state_snapshot *snapshot, struct model_status *status)
{
    struct state *state = snapshot->state;
    struct ledger_query query = state_snapshot_make_query(snapshot, NULL, NULL);
    query.rows = &status->rows;
    struct error *err = ledger_read_status(&query, pool, &status->ledger);
    if (err || (err = read_latest_run(state, status->model, HISTORY_ALL, &status->last_run)))
        return err;
    struct buf text = {0};
    struct cell cursor = cursor_value_to_cell(status->ledger.cursor);
    cell_write_text(&text, &cursor);
    status->cursor = text.len ? pool_copy_string(pool, buf_get_string(&text)) : status->ledger.position;
    buf_free(&text);
    return read_latest_run(state, status->model, HISTORY_FAILED, &status->last_failure);
}

/* Empty if there is no such run or member. */
static const char *get_member(yyjson_doc *run, const char *pointer)
{
    struct span text = json_get_span(yyjson_doc_ptr_get(run, pointer));
    return text.len ? text.data : "";
}

static const char *get_slot_state(const struct change_log_status *slot)
{
    return !slot->exists ? "missing" : slot->is_invalidated ? "invalidated" : "ok";
}

static void write_status_json(struct buf *out, const struct model_status *status)
{
    const struct ledger_status *ledger = &status->ledger;
    buf_append_char(out, '{');
    json_put_text(out, "model", status->model);
    json_put_text(out, "tenant", status->tenant);
    json_put_time(out, "lastSuccess", ledger->succeeded_ms);
    json_write_key(out, "lastError");
    buf_append_text(out, status->last_failure ? "{" : "null");
    if (status->last_failure) {
        json_put_text(out, "time", get_member(status->last_failure, "/started"));
        json_put_text(out, "code", get_member(status->last_failure, "/error/code"));
        json_put_text(out, "message", get_member(status->last_failure, "/error/message"));
        json_put_text(out, "hint", get_member(status->last_failure, "/error/hint"));
        if (*get_member(status->last_failure, "/detail"))
            json_put_text(out, "detail", get_member(status->last_failure, "/detail"));
        buf_append_char(out, '}');
    }
    json_put_text(out, "cursor", status->cursor);
    json_put_int(out, "rows", ledger->counts.rows);
    json_put_int(out, "owed", ledger->counts.retries);
    json_put_int(out, "rejected", ledger->counts.rejected);
    json_put_bool(out, "interrupted", ledger->is_interrupted);
    json_put_int(out, "shards", MAX(ledger->shards, 1));
    if (status->slot) {
        json_put_text(out, "slot", status->slot);
        json_put_text(out, "slotState", get_slot_state(&status->slot_status));
        json_put_int(out, "retainedWalBytes", status->slot_status.retained_bytes);
    }
    buf_append_text(out, ",\"leases\":[");
    for (size_t i = 0; i < status->rows.count; i++) {
        const struct ledger_row *row = &status->rows.items[i];
        if (row->lease_remaining_ms <= 0)
            continue;
        json_write_comma(out);
        buf_append_char(out, '{');
        json_put_int(out, "shard", row->shard);
        json_put_text(out, "holder", row->holder);
        json_put_seconds(out, "secondsLeft", (double)row->lease_remaining_ms / 1000);
        buf_append_char(out, '}');
    }
    buf_append_text(out, "],\"lastRun\":");
    if (status->last_run)
        json_write_value(out, yyjson_doc_get_root(status->last_run));
    buf_append_text(out, status->last_run ? "}" : "null}");
}

static void format_age(struct buf *out, int64_t epoch_seconds)
{
    int64_t age = MAX(clock_get_wall_ms() / 1000 - epoch_seconds, 1);
    int64_t unit = age >= 2L * DAY_SECONDS ? DAY_SECONDS : age >= 7200 ? 3600 : age >= 120 ? 60 : 1;
    text_format_duration(out, age / unit * unit * 1000);
    buf_append_text(out, " ago");
}

/* Adds "2025-01-01T12:00:00Z (5m ago)" and `rest` as one cell. */
static void add_time_with_age(struct text_table *table, enum text_style style, struct timestamp when, const char *rest)
{
    struct buf text = {0};
    timestamp_format_instant(&text, timestamp_from_ticks(when.seconds, 1));
    buf_append_text(&text, " (");
    format_age(&text, when.seconds);
    buf_printf(&text, ")%s%s", *rest ? ": " : "", rest);
    text_table_add(table, style, when.seconds ? buf_get_span(&text) : span_from_string("never"));
    buf_free(&text);
}

static void add_run(struct text_table *table, enum text_style style, yyjson_doc *run, const char *pointer)
{
    struct timestamp started = {0};
    if (run)
        timestamp_parse(span_from_string(get_member(run, "/started")), &started);
    add_time_with_age(table, style, started, get_member(run, pointer));
}

static void add_leases(struct text_table *table, const struct ledger_rows *rows)
{
    struct buf text = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct ledger_row *row = &rows->items[i];
        if (row->lease_remaining_ms <= 0)
            continue;
        buf_printf(&text, "%s%s", text.len ? ", " : "held by ", row->holder);
        if (row->shards > 1)
            buf_printf(&text, " for shard %d", row->shard);
    }
    text_table_add(table, STYLE_PLAIN, text.len ? buf_get_span(&text) : span_from_string("free"));
    buf_free(&text);
}

static void write_status_text(struct buf *out, const struct model_status *status)
{
    const struct ledger_status *ledger = &status->ledger;
    struct text_table table = {.columns = 2};
    bool failing = *get_member(status->last_run, "/error/code");
    text_table_printf(text_table_add_label(&table, "Model"), STYLE_PLAIN, "%s, in tenant %s", status->model,
                      status->tenant);
    if (ledger->shards > 1)
        text_table_printf(text_table_add_label(&table, "Shards"), STYLE_PLAIN, "%d", ledger->shards);
    add_run(text_table_add_label(&table, "Last run"), failing ? STYLE_BAD : STYLE_PLAIN, status->last_run, "/status");
    add_time_with_age(text_table_add_label(&table, "Last success"), STYLE_PLAIN,
                      timestamp_from_ticks(ledger->succeeded_ms, 1000), "");
    if (status->last_failure)
        add_run(text_table_add_label(&table, "Last error"), failing ? STYLE_BAD : STYLE_PLAIN, status->last_failure,
                "/error/message");
    if (*get_member(status->last_failure, "/detail"))
        text_table_printf(text_table_add_label(&table, "Detail"), STYLE_PLAIN, "%s",
                          get_member(status->last_failure, "/detail"));
    if (failing)
        text_table_add(text_table_add_label(&table, "Hint"), STYLE_PLAIN,
                       span_from_string(get_member(status->last_run, "/error/hint")));
    if (status->cursor)
        text_table_add(text_table_add_label(&table, "Cursor"), STYLE_PLAIN, span_from_string(status->cursor));
    if (status->slot)
        text_table_printf(text_table_add_label(&table, "Slot"),
                          status->slot_status.is_invalidated ? STYLE_BAD : STYLE_PLAIN,
                          "%s: %s, retains %.1f MiB of WAL", status->slot, get_slot_state(&status->slot_status),
                          (double)status->slot_status.retained_bytes / (1 << 20));
    if (*get_member(status->last_run, "/offsetLag"))
        text_table_printf(text_table_add_label(&table, "Lag"), STYLE_PLAIN, "%s messages, %s s",
                          get_member(status->last_run, "/offsetLag"), get_member(status->last_run, "/timeLagSeconds"));
    text_table_printf(text_table_add_label(&table, "Rows"), STYLE_PLAIN, "%lld", (long long)ledger->counts.rows);
    text_table_printf(text_table_add_label(&table, "Owed"), STYLE_PLAIN, "%lld%s", (long long)ledger->counts.retries,
                      ledger->is_interrupted ? ", after a killed run" : "");
    text_table_printf(text_table_add_label(&table, "Rejected"), ledger->counts.rejected ? STYLE_BAD : STYLE_PLAIN,
                      "%lld", (long long)ledger->counts.rejected);
    add_leases(text_table_add_label(&table, "Lease"), &status->rows);
    text_table_finish(&table, out);
}

static void add_status_row(struct text_table *table, const struct model_status *status)
{
    const struct ledger_status *ledger = &status->ledger;
    const char *outcome = get_member(status->last_run, "/status");
    text_table_add(table, STYLE_PLAIN, span_from_string(status->model));
    text_table_add(table, strcmp(outcome, "ok") == 0 ? STYLE_GOOD : STYLE_BAD,
                   span_from_string(*outcome ? outcome : "never"));
    struct buf age = {0};
    format_age(&age, ledger->succeeded_ms / 1000);
    text_table_add(table, STYLE_PLAIN, ledger->succeeded_ms ? buf_get_span(&age) : span_from_string("never"));
    buf_free(&age);
    text_table_add_count(table, ledger->counts.rows);
    text_table_add_count(table, ledger->counts.retries);
    text_table_add_count(table, ledger->counts.rejected);
    add_leases(table, &status->rows);
}

/* Adds a row to `table` if there is one, else the details to the output. */
static struct error *show_model(struct invocation *invocation, const struct state_snapshot *snapshot,
                                struct model_status status, struct text_table *table)
{
    status.tenant = invocation->model.state.tenant;
    struct error *err = read_status(&invocation->model.pool, snapshot, &status);
    if (!err && invocation->json)
        write_status_json(&invocation->out, &status);
    else if (!err && table)
        add_status_row(table, &status);
    else if (!err)
        write_status_text(&invocation->out, &status);
    yyjson_doc_free(status.last_run);
    yyjson_doc_free(status.last_failure);
    return err;
}

static struct error *show_tenant(struct invocation *invocation, struct text_table *table)
{
    struct state_snapshot snapshot = {0};
    const struct catalog *catalog = &invocation->catalog;
    struct error *err = selection_load_one(invocation, NEEDS_STATE);
    if (err && catalog->selected_count > 1)
        error_set_hint(err, "--all lists the tenant of one model: choose that with --select NAME, or omit --all");
    if (!err)
        err = state_snapshot_open(&snapshot, invocation, true);
    buf_append_text(&invocation->out, invocation->json ? "{\"models\":[" : "");
    for (size_t from = 0, to = 0; !err && from < snapshot.rows.count; from = to) {
        struct ledger_row *first = &snapshot.rows.items[from];
        while (to < snapshot.rows.count && strcmp(snapshot.rows.items[to].model, first->model) == 0)
            to++;
        buf_append_text(&invocation->out, invocation->json && from ? "," : "");
        err = show_model(invocation, &snapshot,
                         (struct model_status){.model = first->model, .rows = {.items = first, .count = to - from}},
                         table);
    }
    buf_append_text(&invocation->out, invocation->json ? "]}\n" : "");
    state_snapshot_close(&snapshot);
    return err;
}

/* The rest of the status needs no access to the source, so a failure here is only a warning. */
static void read_slot_status(struct invocation *invocation, struct model_status *status)
{
    struct model model = {0};
    struct error *err = selection_read_with_source(invocation, &model);
    if (!err && !(err = change_capture_get_status(&model, &status->slot_status)))
        status->slot = pool_copy_string(&invocation->pool, model.changes.slot);
    if (err)
        log_warn("cannot read the status of the replication slot: %s", err->message);
    error_free(err);
    model_free(&model);
}

static struct error *show_selected(struct invocation *invocation, void *table)
{
    struct state_snapshot snapshot;
    bool is_detailed = invocation->catalog.selected_count == 1;
    struct error *err = state_snapshot_open(&snapshot, invocation, false);
    struct model_status status = {.model = invocation->model.name, .rows = snapshot.rows};
    if (!err && invocation->model.changes.is_enabled && (is_detailed || invocation->json))
        read_slot_status(invocation, &status);
    if (!err)
        err = show_model(invocation, &snapshot, status, is_detailed ? NULL : table);
    state_snapshot_close(&snapshot);
    return err;
}

static void add_failure_row(void *table, const char *name, const struct error *err)
{
    (void)err;
    text_table_add(table, STYLE_PLAIN, span_from_string(name));
    text_table_add(table, STYLE_BAD, span_from_string("unknown"));
    text_table_end_row(table);
}

struct error *command_status(struct invocation *invocation)
{
    struct text_table table = {.width_max = get_output_width()};
    text_table_add_header(&table, "MODEL,LAST RUN,LAST SUCCESS,ROWS,OWED,REJECTED,LEASE");
    struct error *err =
        invocation->flags[FLAG_ALL]
            ? show_tenant(invocation, &table)
            : selection_visit(invocation, &(struct model_visitor){NEEDS_STATE, show_selected, add_failure_row, &table});
    if (!err && !invocation->json && (invocation->flags[FLAG_ALL] || invocation->catalog.selected_count > 1))
        text_table_finish(&table, &invocation->out);
    text_table_free(&table);
    return err;
}
