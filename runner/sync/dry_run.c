/* `plan` and `validate --connect`: the first phases of a run, without a lease and without a write. */
#include "runner/report/progress.h"
#include "runner/sync/cycle.h"
#include "runner/sync/delivery.h"
#include "runner/sync/recovery.h"
#include "runner/sync/run.h"

typedef struct error *dry_run_body(struct session *session, void *context);

static struct error *run_dry(const struct run_options *options, struct summary *summary, dry_run_body *body,
                             void *context)
{
    struct session session;
    const struct cancel_scope enclosing = cancel_enter_deadline(clock_get_ms() + options->model->run_ms);
    progress_start();
    struct error *err = session_open(&session, options);
    if (!err && !(err = session_begin_run(&session, options, summary)))
        err = body(&session, context);
    progress_stop();
    sync_strategy_close(&session);
    session_close(&session);
    cancel_leave_scope(enclosing);
    return err;
}

static struct error *list_payloads(const struct extract *extract, struct buf *out)
{
    struct record_file_reader reader = {.file = extract->payloads};
    struct error *err = NULL;
    for (uint64_t i = 0; !err && extract->payloads && i < (uint64_t)extract->row_count; i++) {
        struct span payload;
        if (!(err = record_file_read(&reader, i, &payload)) && payload.len)
            pack_span(out, payload);
    }
    record_file_reader_free(&reader);
    return err;
}

static struct error *describe_cycle(struct session *session, const struct cycle *cycle, struct plan_result *result)
{
    const struct destination_driver *driver = session->model->destination;
    const struct change_set *changes = &cycle->changes;
    for (size_t op = 0; op < OP_KEEP; op++) {
        session->summary->sent[op] = changes->op_counts[op];
        buf_set(&result->samples[op], buf_get_span(&changes->samples[op]));
    }
    if (session->options.keys.count)
        buf_set(&result->keys, buf_get_span(&cycle->plan.keys));
    if (changes->invalid_count && session->model->traits.is_atomic && !session->policy.is_ordered)
        return error_copy(cycle->extract.first_invalid_row);
    session->ledger.meta.delivery_id = cycle->plan.delivery_id;
    struct error *err = list_payloads(&cycle->extract, &result->rows);
    if (!err && driver->plan_schema_changes)
        err = driver->plan_schema_changes(session->pipeline.destination, &result->schema_changes);
    return err || !driver->plan ? err : plan_delivery(session, &cycle->extract, changes, &result->plan);
}

static struct error *plan_cycle(struct session *session, void *context)
{
    struct plan_result *result = context;
    struct cycle cycle;
    cycle_init(&cycle, session, CYCLE_REGULAR);
    struct error *err = cycle_compare(&cycle, session);
    if (!err)
        err = describe_cycle(session, &cycle, result);
    cycle_free(&cycle, session, false);
    session->summary->requests = result->plan.requests;
    session->summary->ledger_counts = session->ledger.meta.counts;
    return err;
}

struct error *plan_model(const struct run_options *options, struct summary *summary, struct plan_result *result)
{
    return run_dry(options, summary, plan_cycle, result);
}

void plan_result_free(struct plan_result *result)
{
    buf_free(&result->plan.first_request);
    buf_free(&result->schema_changes);
    buf_free(&result->keys);
    buf_free(&result->rows);
    for (size_t op = 0; op < OP_KEEP; op++)
        buf_free(&result->samples[op]);
}

/* Some grants are checked only when a query starts. */
static struct error *read_first_row(struct row_reader *reader)
{
    const struct source_driver *driver = reader->model->source;
    const struct source_row *row = NULL;
    struct cursor cursor;
    struct error *err = reader->model->cursor.column ? cursor_init(&cursor, reader) : NULL;
    if (err || driver->stream || driver->is_billed)
        return err;
    reader->scan.limit = 1;
    err = row_reader_start(reader);
    return err ? err : driver->next(reader->source, &row);
}

static struct error *check_connections(struct session *session, void *context)
{
    const char **section = context;
    const struct destination_driver *driver = session->model->destination;
    struct destination_status status;
    struct error *err = session->state ? state_check_writable(session->state) : NULL;
    if (err)
        return err;
    err = session_connect(session);
    *section = session->pipeline.settings.model ? "destination" : "source";
    if (err || (err = recover_ledger(session, &status)))
        return err;
    *section = "source";
    if ((err = read_first_row(&session->pipeline.reader)))
        return err;
    *section = "destination";
    return driver->check ? driver->check(session->pipeline.destination) : NULL;
}

struct error *check_model(const struct run_options *options, struct summary *summary, const char **section)
{
    *section = "state";
    return run_dry(options, summary, check_connections, (void *)section);
}
