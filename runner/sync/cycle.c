#include "runner/sync/cycle.h"

#include "runner/report/progress.h"
#include "runner/sync/destination_change.h"
#include "runner/sync/guards.h"
#include "runner/sync/key_spelling.h"
#include "runner/sync/record_result.h"
#include "runner/sync/recovery.h"

#define RECONCILE_TIME_PERCENT 80 /* of the run's remaining time, so that an incremental read still fits after it */

void cycle_init(struct cycle *cycle, const struct session *session, enum cycle_kind kind)
{
    *cycle = (struct cycle){.kind = kind, .strategy = sync_strategy_select(session->model)};
}

void cycle_free(struct cycle *cycle, struct session *session, bool is_reusable)
{
    pipeline_end_cycle(&session->pipeline, session->summary, is_reusable);
    change_set_free(&cycle->changes);
    extract_free(&cycle->extract);
    read_plan_free(&cycle->plan);
}

static struct error *plan_read(struct cycle *cycle, struct session *session, struct destination_status *status)
{
    struct error *err =
        cycle->strategy->begin_cycle ? cycle->strategy->begin_cycle(session, cycle->kind, &cycle->is_skipped) : NULL;
    if (err || cycle->is_skipped || (err = session_connect(session)) || (err = recover_ledger(session, status)) ||
        (err = read_plan_init(&cycle->plan, session, cycle->kind)))
        return err;
    return cycle->strategy->plan_read(session, &cycle->plan);
}

static struct error *extract_within_deadline(struct cycle *cycle, struct session *session)
{
    int64_t deadline_ms = cancel_get_scope().deadline_ms;
    if (cycle->plan.is_reconcile)
        deadline_ms = clock_get_ms() + cancel_get_remaining_ms() * RECONCILE_TIME_PERCENT / 100;
    const struct cancel_scope enclosing = cancel_enter_deadline(deadline_ms);
    struct error *err = extract_rows(session, &cycle->plan, &cycle->strategy->row_handler, &cycle->extract);
    cancel_leave_scope(enclosing);
    return err;
}

static struct error *compute_changes(struct cycle *cycle, struct session *session,
                                     const struct destination_status *status)
{
    const struct read_plan *plan = &cycle->plan;
    struct extract *extract = &cycle->extract;
    struct change_set *changes = &cycle->changes;
    progress_begin_phase("comparing", extract->row_count);
    struct error *err = destination_change_check(session, plan, extract);
    if (err || (err = key_spelling_check(session, extract)))
        return err;
    intent_init(&cycle->intent, session, plan, extract);
    change_set_init(changes, session, cycle->intent.is_eager ? &cycle->intent.first_write : NULL);
    err = cycle->strategy->compute_changes(session, plan, extract, changes);
    extract_free_index(extract);
    if (err && err->code == ERROR_LIMIT)
        explain_spool_limit(err, session, extract->row_count, extract->row_count);
    if (!err && !(err = destination_change_check_unsent(session, changes->unsent_missing_count)))
        err = check_change_limits(session, plan, extract, changes, status);
    if (err)
        intent_roll_back(session, changes);
    return err;
}

struct error *cycle_compare(struct cycle *cycle, struct session *session)
{
    struct summary *summary = session->summary;
    struct destination_status status = {0};
    /* The summary describes the read that the run is about, which a resend is not. */
    bool is_reported = cycle->kind != CYCLE_RESEND;
    struct error *err = plan_read(cycle, session, &status);
    summary_end_phase(summary, PHASE_START);
    if (err || cycle->is_skipped)
        return err;
    err = extract_within_deadline(cycle, session);
    summary_end_phase(summary, PHASE_EXTRACT);
    if (is_reported) {
        summary->is_full_scan = cycle->plan.kind == READ_FULL_SCAN;
        summary->read = cycle->extract.row_count;
        summary->malformed = cycle->extract.malformed_count;
    }
    if (!err)
        err = compute_changes(cycle, session, &status);
    summary_end_phase(summary, PHASE_DIFF);
    if (!err && is_reported) {
        summary->unchanged = cycle->changes.unchanged_count;
        summary->adopted = cycle->changes.adopted_count;
    }
    cycle->is_compared = !err;
    return err;
}

static struct error *record_result(struct cycle *cycle, struct session *session, const struct delivery_result *result)
{
    struct error *err = record_outcomes(session, &cycle->plan, &cycle->changes, result);
    if (err || result->end != DELIVERY_COMPLETE || session->ledger.meta.state != LEDGER_CLOSED)
        return err;
    record_finished_run(session, &cycle->plan, &cycle->extract);
    if (!cycle->plan.saves_checkpoint || !cycle->strategy->save_checkpoint)
        return NULL;
    return cycle->strategy->save_checkpoint(session, &cycle->plan, &cycle->extract, &cycle->changes);
}

struct error *cycle_apply(struct cycle *cycle, struct session *session)
{
    struct summary *summary = session->summary;
    struct delivery_result result = {.end = DELIVERY_COMPLETE};
    if (cycle->is_skipped)
        return NULL;
    bool delivers = is_delivery_needed(session, &cycle->plan, &cycle->extract, &cycle->changes);
    progress_begin_phase("recording", 0);
    struct error *err = intent_write(&cycle->intent, session, &cycle->plan, &cycle->changes, delivers);
    summary_end_phase(summary, PHASE_RECORD);
    if (err)
        return err;
    if (delivers)
        err = deliver_changes(session, &cycle->extract, &cycle->changes, &result);
    summary_end_phase(summary, PHASE_DELIVER);

    /* Outcomes are recorded even past the deadline. */
    const struct cancel_scope enclosing = cancel_enter_deadline(NO_DEADLINE);
    err = error_keep_first(err, record_result(cycle, session, &result));
    cancel_leave_scope(enclosing);
    summary->is_partial = !err && result.end == DELIVERY_PARTIAL;
    summary_end_phase(summary, PHASE_RECORD);
    return err || session->ledger.meta.state == LEDGER_CLOSED || summary->is_partial ? err : cancel_check();
}
