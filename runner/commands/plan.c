#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/key.h"
#include "base/text.h"
#include "runner/commands/formatting.h"
#include "runner/commands/model_selection.h"
#include "runner/sync/run.h"

static const char *const op_names[OP_KEEP] = {"added", "changed", "removed"};

static void add_keys(struct buf *out, const struct buf *samples, bool json)
{
    struct buf text = {0};
    for (struct unpack in = unpack_from_span(buf_get_span(samples)); in.remaining; text.len = 0) {
        key_write_text(&text, unpack_span(&in));
        if (json)
            json_write_message(out, buf_get_string(&text));
        else
            buf_append_span(out, buf_get_span(&text));
        buf_append_text(out, !in.remaining ? "" : json ? "," : ", ");
    }
    buf_free(&text);
}

static void add_schema_changes_json(struct buf *out, const char *statements)
{
    json_write_key(out, "schemaChanges");
    buf_append_char(out, '[');
    for (size_t len = 0; *statements; statements += len + (statements[len] != '\0')) {
        len = strcspn(statements, "\n");
        json_write_comma(out);
        char *statement = mem_printf("%.*s", (int)len, statements);
        json_write_message(out, statement);
        free(statement);
    }
    buf_append_char(out, ']');
}

/* Appends each line of `statements`, indented by four spaces, which Markdown also shows as code. */
static void add_schema_changes(struct buf *out, const char *model, const char *statements)
{
    if (*statements)
        buf_printf(out, "\nSchema changes of %s:\n\n", model);
    for (size_t len = 0; *statements; statements += len + (statements[len] != '\0')) {
        len = strcspn(statements, "\n");
        buf_append_text(out, "    ");
        text_escape_unprintable(out, (struct span){statements, len});
        buf_append_char(out, '\n');
    }
}

static void write_plan_json(struct buf *out, const struct summary *summary, struct plan_result *result,
                            const struct error *err)
{
    summary_write_json(out, summary, err);
    out->len--;
    buf_append_text(out, ",\"keys\":{");
    for (size_t op = 0; op < OP_KEEP; op++) {
        json_write_key(out, op_names[op]);
        buf_append_char(out, '[');
        add_keys(out, &result->samples[op], true);
        buf_append_char(out, ']');
    }
    buf_append_char(out, '}');
    json_put_seconds(out, "rateSeconds", result->plan.seconds);
    json_put_text(out, "firstRequest",
                  result->plan.first_request.len ? buf_get_string(&result->plan.first_request) : NULL);
    add_schema_changes_json(out, buf_get_string(&result->schema_changes));
    buf_append_char(out, '}');
}

static void write_plan_text(struct buf *out, const struct model *model, const struct summary *summary,
                            struct plan_result *result)
{
    static const char *const verbs[OP_KEEP] = {"add", "change", "remove"};
    buf_printf(out, "%s: %lld rows read%s. A run would:\n\n", summary->model, (long long)summary->read,
               summary->is_full_scan ? "" : " incrementally");
    struct text_table table = {.columns = 3, .cell_width_max = 100, .width_max = get_output_width()};
    struct buf keys = {0};
    for (size_t op = 0; op < OP_KEEP; op++, keys.len = 0) {
        add_keys(&keys, &result->samples[op], false);
        buf_append_text(&keys, keys.len && summary->sent[op] > SAMPLE_KEYS ? ", ..." : "");
        text_table_printf(&table, STYLE_PLAIN, "  %s", verbs[op]);
        text_table_add_count(&table, summary->sent[op]);
        text_table_add(&table, STYLE_FAINT, buf_get_span(&keys));
    }
    buf_free(&keys);
    text_table_printf(&table, STYLE_PLAIN, summary->adopted ? "  adopt" : "  leave");
    text_table_add_count(&table, summary->adopted ? summary->adopted : summary->unchanged);
    text_table_add(&table, STYLE_PLAIN, span_from_string(""));
    text_table_finish(&table, out);
    if (model->mode == MODE_MIRROR && model->cursor.column && !summary->is_full_scan)
        buf_append_text(out,
                        "\nRows that left the query are found by a full scan: every cursor.reconcileEvery, or with "
                        "--reconcile.\n");

    add_schema_changes(out, summary->model, buf_get_string(&result->schema_changes));
    if (summary->requests)
        buf_printf(out, "\nRequests: %lld", (long long)summary->requests);
    if (result->plan.seconds > 0) {
        buf_append_text(out, ", which the rate limit spreads over at least ");
        text_format_duration(out, (int64_t)ceil(result->plan.seconds) * 1000);
    }
    buf_append_text(out, summary->requests ? "\n" : "");
    if (result->plan.first_request.len) {
        buf_append_text(out, "\nThe first request:\n\n");
        write_request_text(out, buf_get_string(&result->plan.first_request));
    }
}

/* The plans of several models, as Markdown. */
struct plan_report {
    struct text_table table;
    struct buf details; /* schema changes and errors */
};

static void add_plan_row(struct plan_report *report, const struct summary *summary, struct plan_result *result)
{
    text_table_add(&report->table, STYLE_PLAIN, span_from_string(summary->model));
    text_table_add_count(&report->table, summary->read);
    for (size_t op = 0; op < OP_KEEP; op++)
        text_table_add_count(&report->table, summary->sent[op]);
    text_table_add_count(&report->table, summary->requests);
    text_table_printf(&report->table, STYLE_PLAIN, "%s", result->schema_changes.len ? "DDL" : "");
    add_schema_changes(&report->details, summary->model, buf_get_string(&result->schema_changes));
}

static void add_failure_row(void *context, const char *name, const struct error *err)
{
    struct plan_report *report = context;
    text_table_add(&report->table, STYLE_PLAIN, span_from_string(name));
    while (report->table.count % report->table.columns < report->table.columns - 1)
        text_table_add(&report->table, STYLE_PLAIN, span_from_string(""));
    text_table_add(&report->table, STYLE_BAD, span_from_string("failed"));
    buf_append_char(&report->details, '\n');
    text_escape_unprintable(&report->details, span_from_string(name));
    buf_append_text(&report->details, " failed: ");
    text_escape_unprintable(&report->details, span_from_string(err->message));
    buf_append_char(&report->details, '\n');
}

static struct error *show_plan(struct invocation *invocation, void *report)
{
    struct summary summary;
    struct plan_result result = {0};
    summary_start(&summary, invocation->run_options.shard, invocation->run_options.shards);
    summary.model = invocation->model.name;
    struct error *err = plan_model(&invocation->run_options, &summary, &result);
    if (invocation->json)
        write_plan_json(&invocation->out, &summary, &result, err);
    else if (!err && invocation->catalog.is_single_file)
        write_plan_text(&invocation->out, &invocation->model, &summary, &result);
    else if (!err)
        add_plan_row(report, &summary, &result);
    invocation->is_error_reported = true;
    plan_result_free(&result);
    summary_free(&summary);
    return err;
}

struct error *command_plan(struct invocation *invocation)
{
    struct plan_report report = {.table.is_markdown = true};
    text_table_add_header(&report.table, "Model,Read,Add,Change,Remove,Requests,Note");
    invocation->run_options.is_dry_run = true;
    struct error *err =
        selection_visit(invocation, &(struct model_visitor){NEEDS_ALL, show_plan, add_failure_row, &report});
    if (report.table.count > report.table.columns) {
        if (text_table_is_column_empty(&report.table, report.table.columns - 1))
            text_table_remove_column(&report.table, report.table.columns - 1);
        text_table_finish(&report.table, &invocation->out);
        buf_append_span(&invocation->out, buf_get_span(&report.details));
    }
    text_table_free(&report.table);
    buf_free(&report.details);
    return err;
}
