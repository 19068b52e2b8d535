/* `run`: one model in this process or several through the scheduler, once or with --every. */
#include <unistd.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "runner/commands/model_selection.h"
#include "runner/commands/scheduler.h"
#include "runner/commands/text_table.h"
#include "runner/report/summary.h"
#include "runner/report/termination.h"

#define RELOAD_RETRY_MS 500

/* The result of running each selected model once. */
struct pass_result {
    int exit_status;
    bool is_permanent_failure; /* no model is left that another iteration could run */
    bool writes_to_stdout;
    int64_t delay_ms; /* from the start of this pass to the start of the next */
};

struct run_loop {
    struct invocation *invocation;
    struct model_runner runner; /* for one model's file */
    int failure_count;
    struct scheduler scheduler; /* otherwise */
};

static struct pass_result run_single_model(struct run_loop *loop)
{
    struct invocation *invocation = loop->invocation;
    struct run_report report = {0};
    int64_t start_ms = clock_get_ms();
    model_runner_run(&loop->runner, invocation->catalog.entries[0], &report);
    if (!report.is_idle)
        termination_write(buf_get_span(&report.termination_message));
    if (invocation->json && !report.is_idle)
        buf_printf(&invocation->out, "%s\n", buf_get_string(&report.summary));
    loop->failure_count = is_failure_status(report.exit_status) ? loop->failure_count + 1 : 0;
    int64_t backoff_ms = loop->failure_count ? clock_get_ms() - start_ms + get_retry_delay_ms(loop->failure_count) : 0;
    struct pass_result result = {report.exit_status, report.exit_status == 2, report.writes_to_stdout,
                                 MAX(invocation->every_ms, backoff_ms)};
    run_report_free(&report);
    return result;
}

static bool has_report(const struct task *task)
{
    return task->state == TASK_FINISHED || task->state == TASK_SKIPPED;
}

static void write_summaries_json(struct buf *out, const struct scheduler *scheduler)
{
    buf_append_text(out, "{\"models\":[");
    for (size_t i = 0; i < scheduler->task_count; i++) {
        if (has_report(&scheduler->tasks[i])) {
            json_write_comma(out);
            buf_append_span(out, buf_get_span(&scheduler->tasks[i].report.summary));
        }
    }
    buf_append_text(out, "]}\n");
}

static void write_summaries_text(struct buf *out, const struct scheduler *scheduler)
{
    static const char *const counts[] = {"read", "added", "changed", "removed", "rejected"};
    struct text_table table = {.width_max = get_output_width()};
    text_table_add_header(&table, "MODEL,STATUS,READ,ADDED,CHANGED,REMOVED,REJECTED");
    for (size_t i = 0; i < scheduler->task_count; i++) {
        const struct task *task = &scheduler->tasks[i];
        if (!has_report(task))
            continue;
        yyjson_doc *summary = json_parse(buf_get_span(&task->report.summary));
        yyjson_val *root = yyjson_doc_get_root(summary);
        text_table_add(&table, STYLE_PLAIN, json_get_span(yyjson_obj_get(root, "model")));
        text_table_add(&table, task->report.exit_status || task->state == TASK_SKIPPED ? STYLE_BAD : STYLE_GOOD,
                       json_get_span(yyjson_obj_get(root, "status")));
        for (size_t j = 0; task->state == TASK_FINISHED && j < COUNT(counts); j++)
            text_table_add_count(&table, json_get_int(yyjson_obj_get(root, counts[j]), 0));
        text_table_end_row(&table);
        yyjson_doc_free(summary);
    }
    text_table_finish(&table, out);
}

static struct pass_result run_several_models(struct run_loop *loop)
{
    struct invocation *invocation = loop->invocation;
    struct scheduler *scheduler = &loop->scheduler;
    struct pass_result result = {.is_permanent_failure = true, .delay_ms = invocation->every_ms};
    const struct task *worst = NULL; /* of the tasks that ran and were not idle */
    scheduler_run_pass(scheduler);
    for (const struct task *task = scheduler->tasks; task < scheduler->tasks + scheduler->task_count; task++) {
        if (task->state != TASK_FINISHED && task->state != TASK_POSTPONED)
            continue;
        /* A signal to one model's process is that model's transient failure. */
        int status = task->report.exit_status > 128 ? 1 : task->report.exit_status;
        int combined = combine_exit_statuses(result.exit_status, status);
        if (task->state == TASK_FINISHED && !task->report.is_idle && (!worst || combined != result.exit_status))
            worst = task;
        result.exit_status = combined;
        result.is_permanent_failure &= status == 2;
        result.writes_to_stdout |= task->report.writes_to_stdout;
    }
    if (cancel_get_signal())
        result.exit_status = 128 + cancel_get_signal();
    if (worst)
        termination_write(buf_get_span(&worst->report.termination_message));
    if (invocation->json && (worst || !invocation->every_ms))
        write_summaries_json(&invocation->out, scheduler);
    else if (!invocation->every_ms)
        write_summaries_text(&invocation->out, scheduler);
    return result;
}

static bool has_invalid_entry(const struct catalog *catalog)
{
    return catalog->is_single_file && catalog->entries[0]->diagnostics.count;
}

/* An editor or a deployment tool may be in the middle of replacing a file, so a failed reload is tried twice. */
static struct error *reload_catalog(struct invocation *invocation)
{
    struct error *err = selection_load(invocation, NEEDS_ALL);
    if (!err && !has_invalid_entry(&invocation->catalog))
        return NULL;
    error_free(err);
    err = cancel_sleep(RELOAD_RETRY_MS);
    return err ? err : selection_load(invocation, NEEDS_ALL);
}

static struct error *run_passes(struct run_loop *loop)
{
    struct invocation *invocation = loop->invocation;
    for (;;) {
        int64_t start_ms = clock_get_ms();
        struct pass_result result = (invocation->catalog.is_single_file ? run_single_model : run_several_models)(loop);
        invocation->status = result.exit_status;
        if (result.writes_to_stdout) {
            (void)file_write(STDERR_FILENO, buf_get_span(&invocation->out));
            invocation->out.len = 0;
        }
        if (!invocation->every_ms || result.is_permanent_failure)
            return NULL;
        struct error *err = invocation_flush(invocation);
        if (!err && !(err = cancel_sleep(start_ms + result.delay_ms - clock_get_ms())))
            err = reload_catalog(invocation);
        if (err && err->code != ERROR_SIGNAL)
            return err;
        if (err) {
            log_info("%s", err->message);
            invocation->status = error_get_exit_status(err);
            error_free(err);
            return NULL;
        }
    }
}

/* Reports an error that belongs to no model as the summary of a run. */
static void report_failure(struct invocation *invocation, const struct error *err)
{
    struct summary summary;
    struct run_report report = {0};
    summary_start(&summary, invocation->run_options.shard, invocation->run_options.shards);
    run_report_set(&report, &summary, err);
    termination_write(buf_get_span(&report.termination_message));
    if (invocation->json)
        buf_printf(&invocation->out, "%s\n", buf_get_string(&report.summary));
    run_report_free(&report);
    summary_free(&summary);
}

struct error *command_run(struct invocation *invocation)
{
    struct run_loop loop = {
        .invocation = invocation, .runner.invocation = invocation, .scheduler.invocation = invocation};
    struct error *err = selection_load(invocation, NEEDS_ALL);
    if (invocation->jobs > 1)
        log_disable_status();
    if (!err)
        err = run_passes(&loop);
    if (err)
        report_failure(invocation, err);
    model_runner_close(&loop.runner);
    scheduler_close(&loop.scheduler);
    invocation->is_error_reported = true;
    return err;
}
