#include "runner/ledger/checkpointer.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"

#define TICK_MS 100
#define SAVE_DELAY_MS 150
#define UNSAVED_MS_MAX 1000
#define EVENT_BYTES_TO_SAVE (512 << 10) /* saved without delay, so that a delivery rarely reaches EVENT_BYTES_MAX */
#define EVENT_BYTES_MAX (4 << 20)
#define RENEWALS_PER_LEASE 4

static struct error *save_checkpoint(struct checkpointer *checkpointer)
{
    struct buf progress = {0};
    struct buf events = {0};
    struct buf audit_records = {0};
    pthread_mutex_lock(&checkpointer->save_lock);
    pthread_mutex_lock(&checkpointer->worker.lock);
    int64_t update_count = checkpointer->update_count;
    int64_t started_ms = clock_get_ms();
    if (update_count != checkpointer->saved_update_count) {
        delivery_progress_pack(&progress, &checkpointer->progress);
        buf_append_span(&events, buf_get_span(&checkpointer->unsaved_events));
        buf_append_span(&audit_records, buf_get_span(&checkpointer->unsaved_audit_records));
    }
    const struct state_change change = {.progress = buf_get_span(&progress),
                                        .journal_number = checkpointer->journal_part_count + 1,
                                        .journal = buf_get_span(&events)};
    pthread_mutex_unlock(&checkpointer->worker.lock);

    /* Audit records go first, so that no stored outcome lacks its record. */
    struct error *err =
        audit_records.len ? state_append_audit(checkpointer->state, buf_get_span(&audit_records)) : NULL;
    bool is_audit_saved = !err && audit_records.len;
    if (!err)
        err = state_write(checkpointer->state, &change);

    pthread_mutex_lock(&checkpointer->worker.lock);
    if (is_audit_saved)
        buf_drop_prefix(&checkpointer->unsaved_audit_records, audit_records.len);
    if (!err) {
        checkpointer->journal_part_count += events.len > 0;
        if (events.len)
            buf_drop_prefix(&checkpointer->unsaved_events, events.len);
        checkpointer->saved_update_count = update_count;
        checkpointer->oldest_unsaved_ms = update_count == checkpointer->update_count ? 0 : started_ms;
    }
    pthread_mutex_unlock(&checkpointer->worker.lock);
    pthread_mutex_unlock(&checkpointer->save_lock);
    buf_free(&progress);
    buf_free(&events);
    buf_free(&audit_records);
    return err;
}

/* The caller holds worker.lock. */
static size_t get_unsaved_bytes(const struct checkpointer *checkpointer)
{
    return checkpointer->unsaved_events.len + checkpointer->unsaved_audit_records.len;
}

/* The caller holds worker.lock. */
static bool is_save_due(const struct checkpointer *checkpointer, int64_t now_ms, int64_t renewed_ms)
{
    if (now_ms - renewed_ms >= checkpointer->lease_ms / RENEWALS_PER_LEASE)
        return true;
    return checkpointer->oldest_unsaved_ms && (now_ms - checkpointer->oldest_unsaved_ms >= SAVE_DELAY_MS ||
                                               get_unsaved_bytes(checkpointer) > EVENT_BYTES_TO_SAVE);
}

static void *run_checkpoint_loop(void *context)
{
    struct checkpointer *checkpointer = context;
    int64_t renewed_ms = clock_get_ms();
    bool is_failing = false;
    bool is_lease_lost = false;
    /* The lease must be renewed after the deadline too, while the outcomes are recorded. */
    cancel_enter_deadline(NO_DEADLINE);
    pthread_mutex_lock(&checkpointer->worker.lock);
    while (!is_lease_lost && worker_wait(&checkpointer->worker, TICK_MS)) {
        int64_t now_ms = clock_get_ms();
        if (!is_save_due(checkpointer, now_ms, renewed_ms))
            continue;
        pthread_mutex_unlock(&checkpointer->worker.lock);
        struct error *err = save_checkpoint(checkpointer);
        if (err && !is_failing)
            log_warn("cannot write to the state database: %s", err->message);
        is_failing = err != NULL;
        is_lease_lost = err && err->code == ERROR_LEASE_LOST;
        renewed_ms = err ? renewed_ms : now_ms;
        error_free(err);
        pthread_mutex_lock(&checkpointer->worker.lock);
    }
    pthread_mutex_unlock(&checkpointer->worker.lock);
    return NULL;
}

void checkpointer_start(struct checkpointer *checkpointer, struct state *state, int64_t lease_ms)
{
    *checkpointer = (struct checkpointer){.state = state, .lease_ms = lease_ms, .save_lock = PTHREAD_MUTEX_INITIALIZER};
    worker_start(&checkpointer->worker, run_checkpoint_loop, checkpointer);
}

void checkpointer_stop(struct checkpointer *checkpointer)
{
    worker_stop(&checkpointer->worker);
    delivery_progress_free(&checkpointer->progress);
    buf_free(&checkpointer->unsaved_events);
    buf_free(&checkpointer->unsaved_audit_records);
    *checkpointer = (struct checkpointer){0};
}

static void begin_update(struct checkpointer *checkpointer)
{
    if (checkpointer->state)
        pthread_mutex_lock(&checkpointer->worker.lock);
}

static void end_update(struct checkpointer *checkpointer)
{
    if (!checkpointer->state)
        return;
    checkpointer->update_count++;
    if (!checkpointer->oldest_unsaved_ms)
        checkpointer->oldest_unsaved_ms = clock_get_ms();
    if (get_unsaved_bytes(checkpointer) > EVENT_BYTES_TO_SAVE)
        pthread_cond_signal(&checkpointer->worker.changed);
    pthread_mutex_unlock(&checkpointer->worker.lock);
}

static void reset_journal(struct checkpointer *checkpointer, int64_t journal_part_count)
{
    if (!checkpointer->state)
        return;
    pthread_mutex_lock(&checkpointer->save_lock);
    pthread_mutex_lock(&checkpointer->worker.lock);
    checkpointer->saved_update_count = checkpointer->update_count;
    checkpointer->oldest_unsaved_ms = 0;
    checkpointer->unsaved_events.len = 0;
    checkpointer->journal_part_count = journal_part_count;
    pthread_mutex_unlock(&checkpointer->worker.lock);
    pthread_mutex_unlock(&checkpointer->save_lock);
}

struct error *checkpointer_discard_unsaved(struct checkpointer *checkpointer)
{
    if (!checkpointer->state)
        return NULL;
    pthread_mutex_lock(&checkpointer->worker.lock);
    bool has_audit_records = checkpointer->unsaved_audit_records.len > 0;
    pthread_mutex_unlock(&checkpointer->worker.lock);
    struct error *err = has_audit_records ? save_checkpoint(checkpointer) : NULL;
    reset_journal(checkpointer, 0);
    return err;
}

void checkpointer_begin(struct checkpointer *checkpointer, const struct delivery_progress *progress,
                        int64_t journal_part_count)
{
    /* With no unsaved update, the thread does not read the progress. */
    reset_journal(checkpointer, journal_part_count);
    delivery_progress_free(&checkpointer->progress);
    checkpointer->progress = delivery_progress_copy(progress);
}

void checkpointer_add_event(struct checkpointer *checkpointer, const struct journal_event *event)
{
    if (!checkpointer->state)
        return;
    begin_update(checkpointer);
    journal_event_pack(&checkpointer->unsaved_events, event);
    end_update(checkpointer);
}

void checkpointer_add_audit_record(struct checkpointer *checkpointer, const struct audit_record *record)
{
    if (!checkpointer->state)
        return;
    begin_update(checkpointer);
    audit_pack_record(&checkpointer->unsaved_audit_records, record);
    end_update(checkpointer);
}

void checkpointer_complete_range(struct checkpointer *checkpointer, uint64_t from, uint64_t to)
{
    begin_update(checkpointer);
    sequence_set_add(&checkpointer->progress.completed, from, to);
    end_update(checkpointer);
}

void checkpointer_record_failed_delete(struct checkpointer *checkpointer)
{
    begin_update(checkpointer);
    checkpointer->progress.has_failed_delete = true;
    end_update(checkpointer);
}

void checkpointer_record_deferred_delete_rejected(struct checkpointer *checkpointer)
{
    begin_update(checkpointer);
    checkpointer->progress.deferred_deletes_remaining--;
    end_update(checkpointer);
}

void checkpointer_add_job_range(struct checkpointer *checkpointer, struct span job_id, uint64_t from, uint64_t to)
{
    begin_update(checkpointer);
    sequence_set_add(&delivery_progress_get_job(&checkpointer->progress, job_id)->changes, from, to);
    end_update(checkpointer);
}

void checkpointer_remove_job(struct checkpointer *checkpointer, struct span job_id)
{
    begin_update(checkpointer);
    delivery_progress_remove_job(&checkpointer->progress, job_id);
    end_update(checkpointer);
}

void checkpointer_end_dispatch(struct checkpointer *checkpointer, uint64_t dispatched_end, bool is_partial)
{
    begin_update(checkpointer);
    checkpointer->progress.dispatched_end = dispatched_end;
    checkpointer->progress.is_partial = is_partial;
    end_update(checkpointer);
}

const struct delivery_progress *checkpointer_get_progress(const struct checkpointer *checkpointer)
{
    /* The thread only reads the progress, so its one writer needs no lock to read it too. */
    return &checkpointer->progress;
}

bool checkpointer_has_events(struct checkpointer *checkpointer)
{
    if (!checkpointer->state)
        return false;
    pthread_mutex_lock(&checkpointer->worker.lock);
    bool has_events = checkpointer->journal_part_count || checkpointer->unsaved_events.len;
    pthread_mutex_unlock(&checkpointer->worker.lock);
    return has_events;
}

static bool has_backlog(struct checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->worker.lock);
    int64_t unsaved_ms = checkpointer->oldest_unsaved_ms ? clock_get_ms() - checkpointer->oldest_unsaved_ms : 0;
    bool is_over_limit = get_unsaved_bytes(checkpointer) > EVENT_BYTES_MAX || unsaved_ms >= UNSAVED_MS_MAX;
    pthread_mutex_unlock(&checkpointer->worker.lock);
    return is_over_limit;
}

struct error *checkpointer_wait_for_backlog(struct checkpointer *checkpointer)
{
    struct error *err = NULL;
    while (!err && checkpointer->state && has_backlog(checkpointer))
        err = cancel_sleep(2);
    return err;
}

struct error *checkpointer_flush(struct checkpointer *checkpointer)
{
    return checkpointer->state ? save_checkpoint(checkpointer) : NULL;
}
