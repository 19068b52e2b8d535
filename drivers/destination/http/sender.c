#include "drivers/destination/http/sender.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "drivers/destination/http/authenticator.h"
#include "drivers/destination/http/dispatch.h"
#include "drivers/destination/http/job.h"
#include "drivers/destination/http/request.h"
#include "drivers/destination/http/response.h"

#define BATCH_MEMORY_MAX (24 << 20) /* no new batch is made above this, whatever the concurrency */
#define STARTS_PER_ITERATION 4      /* so that the first requests are sent while later ones are built */
#define CHANGES_PER_CANCEL_CHECK 4096
#define DEFERRED_MAX 16
#define FORBIDDEN_BATCH_WEIGHT 4 /* toward DEFERRED_MAX, so that most of the 403 budget is left for bisection */
#define SUSPECT_FAILURE_COUNT 2
#define NEVER INT64_MAX

static void start_transfer(struct sender *sender, struct batch *batch, uint64_t limiter_index)
{
    struct transfer *transfer = sender->transfers;
    while (transfer->batch)
        transfer++;
    batch_queue_remove(&sender->pass.queue, batch);
    transfer_prepare(transfer, batch);
    transfer->number = ++sender->pass.started_count;
    transfer->limiter_index = limiter_index;
    curl_multi_add_handle(sender->multi, transfer->handle);
    sender->in_flight_count++;
}

static void end_transfer(struct sender *sender, struct transfer *transfer)
{
    curl_multi_remove_handle(sender->multi, transfer->handle);
    transfer_end(transfer);
    sender->in_flight_count--;
}

/* Reads changes until one more batch is queued. */
static struct error *read_batch(struct pass *pass)
{
    size_t previous_bytes = pass->queue.bytes;
    struct error *err = NULL;
    for (size_t count = 1; !err && !pass->is_input_exhausted && pass->queue.bytes == previous_bytes; count++) {
        struct change change;
        bool has_more = true;
        err = pass->stream->next(pass->stream, &change, &has_more);
        pass->is_input_exhausted = !err && !has_more;
        if (!err && has_more)
            err = dispatch_change(pass, &change);
        if (!err && count % CHANGES_PER_CANCEL_CHECK == 0)
            err = cancel_check();
    }
    return err;
}

/* A batch that waits for a retry counts as in flight, so that a failing API gets no further batches. One that may be
 * failing because of its own rows does not, so that other batches can show whether the API works. */
static bool needs_batch(struct sender *sender)
{
    struct pass *pass = &sender->pass;
    size_t active_count = sender->in_flight_count;
    size_t job_count = 0;
    size_t deferred_weight = 0;
    size_t limit = sender->transfer_count;
    for (const struct batch *batch = pass->queue.first; batch; batch = batch->next) {
        const struct batch_history *history = &batch->history;
        const struct concurrency *concurrency = &batch->route->concurrency;
        if (history->deferred_status)
            deferred_weight += batch->count > 1 ? FORBIDDEN_BATCH_WEIGHT : 1;
        else if (batch->job.phase >= JOB_POLL)
            job_count++;
        else if (!history->retry_count)
            return false;
        else if (history->failures.failure_count >= SUSPECT_FAILURE_COUNT && !pass->settings->is_ordered)
            deferred_weight++;
        else
            active_count++;
        limit = MIN(limit, concurrency->is_auto ? MAX(concurrency_get_limit(concurrency), CONCURRENCY_AUTO_INITIAL)
                                                : (size_t)concurrency->max);
    }
    bool has_memory = pass->queue.bytes < BATCH_MEMORY_MAX;
    pass->is_deferred_limit_reached = deferred_weight >= DEFERRED_MAX || (deferred_weight && !has_memory);
    return !pass->is_input_exhausted && !pass->is_deferred_limit_reached && has_memory && active_count < limit &&
           active_count + job_count < sender->transfer_count;
}

static size_t count_running_jobs(const struct pass *pass)
{
    size_t count = 0;
    for (const struct batch *batch = pass->queue.first; batch; batch = batch->next)
        count += batch->job.phase != JOB_SUBMIT && !batch->history.deferred_status;
    return count;
}

/* Returns the queued batch that can start soonest and sets `*due_ms`; NULL if every batch waits for a response. */
static struct batch *find_next_batch(const struct sender *sender, int64_t *due_ms)
{
    size_t job_count = count_running_jobs(&sender->pass);
    struct batch *next = NULL;
    int64_t now_ms = clock_get_ms();
    *due_ms = NEVER;
    for (struct batch *batch = sender->pass.queue.first; batch && *due_ms > now_ms; batch = batch->next) {
        const struct route *route = batch->route;
        if (batch->history.deferred_status)
            continue;
        bool has_capacity =
            sender->in_flight_count < MIN(concurrency_get_limit(&route->concurrency), sender->transfer_count) &&
            (batch->job.phase != JOB_SUBMIT ||
             sender->in_flight_count + job_count < (size_t)route->endpoint->concurrency_max);
        int64_t batch_due_ms =
            has_capacity ? MAX(batch->history.due_ms, rate_limiter_get_ready_ms(&route->limiter, now_ms)) : NEVER;
        if (batch_due_ms < *due_ms) {
            next = batch;
            *due_ms = batch_due_ms;
        }
        if (sender->pass.settings->is_ordered)
            break;
    }
    return next;
}

/* Starts the batches that are due, and sets `*wake_ms` to when there may be more to start. */
static struct error *start_due_batches(struct sender *sender, int64_t *wake_ms)
{
    struct pass *pass = &sender->pass;
    for (int i = 0; i < STARTS_PER_ITERATION; i++) {
        struct error *err = needs_batch(sender) ? read_batch(pass) : NULL;
        if (err)
            return err;
        if (pass->is_input_exhausted)
            batch_queue_flush(&pass->queue);
        struct batch *batch = find_next_batch(sender, wake_ms);
        if (!batch || *wake_ms > clock_get_ms())
            return NULL;
        struct route *route = batch->route;
        uint64_t limiter_index = 0;
        if (batch->history.needs_lookup) {
            batch_queue_remove(&pass->queue, batch);
            err = dispatch_batch_to_lookup(pass, batch);
        } else if (authenticator_needs_renewal(route->authenticator) && sender->in_flight_count) {
            *wake_ms = NEVER; /* the requests in flight may be refused too, and one renewal then serves them all */
            return NULL;
        } else {
            if (authenticator_needs_renewal(route->authenticator))
                err = authenticator_renew_token(route->authenticator, route->endpoint->retry_for_ms);
            if (!err && rate_limiter_try_start(&route->limiter, clock_get_ms(), &limiter_index))
                start_transfer(sender, batch, limiter_index);
        }
        if (err)
            return err;
    }
    *wake_ms = 0;
    return NULL;
}

/* Transfers data and handles finished requests. If none finished, it waits, at most until `wake_ms`. */
static struct error *poll_transfers(struct sender *sender, int64_t wake_ms)
{
    struct pass *pass = &sender->pass;
    int count = 0;
    for (size_t i = 0; i < sender->transfer_count; i++)
        sender->transfers[i].is_started = true;
    curl_multi_perform(sender->multi, &count);
    struct error *err = NULL;
    size_t previous_in_flight_count = sender->in_flight_count;
    for (const CURLMsg *message; (message = curl_multi_info_read(sender->multi, &count));) {
        char *private_data = NULL;
        long status = 0;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private_data);
        struct transfer *transfer = (void *)private_data;
        rate_limiter_end(&transfer->route->limiter, transfer->limiter_index, clock_get_ms());
        err = error_keep_first(err, response_handle(pass, transfer, message->data.result, &status));
        sender->status_counts[status < STATUS_LIMIT ? status : 0]++;
        pass->is_stopping |= err != NULL;
        end_transfer(sender, transfer);
    }
    int64_t wait_ms = wake_ms - clock_get_ms();
    if (err || sender->in_flight_count != previous_in_flight_count || wait_ms <= 0)
        return err;
    /* Where order is kept only one request is in flight, so the next batch is built meanwhile. */
    if (pass->settings->is_ordered && sender->in_flight_count && !pass->is_stopping && !pass->is_input_exhausted &&
        !pass->queue.first)
        return read_batch(pass);
    curl_multi_poll(sender->multi, NULL, 0, (int)MIN(wait_ms, CANCEL_POLL_MS), NULL);
    return NULL;
}

/* For when nothing is in flight. Returns an error if the pass cannot continue. */
static struct error *check_progress(struct pass *pass, int64_t *wake_ms)
{
    if (*wake_ms == NEVER && pass->queue.first) {
        *wake_ms = 0;
        return response_resolve_stall(pass);
    }
    if (*wake_ms == NEVER || *wake_ms - clock_get_ms() <= cancel_get_remaining_ms())
        return NULL;
    return error_new(ERROR_DEADLINE, RETRY_LATER, "the next run continues from here; raise timeouts.run to do more",
                     count_running_jobs(pass) ? "the destination's jobs do not end within timeouts.run"
                                              : "destination.rate allows no more requests within timeouts.run");
}

static void abort_transfers(struct sender *sender, bool includes_started)
{
    for (size_t i = 0; i < sender->transfer_count; i++) {
        struct transfer *transfer = &sender->transfers[i];
        struct batch *batch = transfer->batch;
        if (!batch || (transfer->is_started && !includes_started))
            continue;
        response_report_in_doubt(&sender->pass, transfer);
        sender->status_counts[0] += transfer->is_started;
        end_transfer(sender, transfer);
        batch_release(&sender->pass.queue, batch);
    }
}

static bool is_lease_lost(void)
{
    struct error *err = cancel_check();
    bool is_lost = err && err->code == ERROR_LEASE_LOST;
    error_free(err);
    return is_lost;
}

/* Requests in flight get CANCEL_CLEANUP_MS to finish, so that their rows need not be sent again. */
static void drain_in_flight(struct sender *sender)
{
    sender->pass.is_stopping = true;
    abort_transfers(sender, false);
    int64_t deadline_ms = clock_get_ms() + CANCEL_CLEANUP_MS;
    while (sender->in_flight_count && clock_get_ms() < deadline_ms && !is_lease_lost())
        error_free(poll_transfers(sender, deadline_ms));
    abort_transfers(sender, true);
}

static void create_transfers(struct sender *sender)
{
    sender->transfer_count = 1;
    for (size_t i = 0; i < ENDPOINT_KIND_COUNT && !sender->pass.settings->is_ordered; i++) {
        const struct endpoint *endpoint = sender->routes[i].endpoint;
        sender->transfer_count = MAX(sender->transfer_count, endpoint ? (size_t)endpoint->concurrency_max : 0);
    }
    sender->transfers = mem_new(sender->transfer_count * sizeof(*sender->transfers));
    if (!(sender->multi = curl_multi_init()))
        exit_immediately("libcurl could not start", 1);
    curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS, (long)sender->transfer_count);
}

static void begin_pass(struct sender *sender, enum pass_mode mode, struct change_stream *stream)
{
    struct pass *pass = &sender->pass;
    pass->mode = mode;
    pass->stream = stream;
    pass->is_input_exhausted = pass->is_stopping = pass->is_deferred_limit_reached = false;
    pass->failing_since_ms = 0;
    for (size_t i = 0; i < ENDPOINT_KIND_COUNT; i++)
        sender->routes[i].detector.consecutive_failure_count = 0;
}

struct error *sender_run(struct sender *sender, enum pass_mode mode, struct change_stream *stream, struct span job_id)
{
    struct pass *pass = &sender->pass;
    if (!sender->multi)
        create_transfers(sender);
    begin_pass(sender, mode, stream);
    struct error *err = mode == PASS_RESUME_JOB ? job_queue_resumed(pass, job_id) : NULL;
    while (!err) {
        int64_t wake_ms = 0;
        if ((err = start_due_batches(sender, &wake_ms)) ||
            (pass->is_input_exhausted && !sender->in_flight_count && !pass->queue.first && !pass->queue.open_count))
            break;
        if (!(err = cancel_check()) && (sender->in_flight_count || !(err = check_progress(pass, &wake_ms))))
            err = poll_transfers(sender, wake_ms);
    }
    drain_in_flight(sender);
    batch_queue_clear(&pass->queue);
    return err;
}

static void plan_queued_batches(struct pass *pass, struct destination_plan *plan)
{
    for (struct batch *batch; (batch = pass->queue.first);) {
        struct route *route = batch->route;
        const struct job_config *job = &route->endpoint->job;
        if (!plan->first_request.len)
            request_describe(batch, &plan->first_request);
        struct route *rows = &pass->routes[ENDPOINT_ROWS];
        uint64_t *planned_count =
            &(route->limiter.slot_index == rows->limiter.slot_index ? rows : route)->planned_count;
        int request_count =
            1 + job->is_enabled + !!job->upload.url + !!job->start.url + !!job->results.url + !!job->results.errors_url;
        for (plan->requests += request_count; request_count--;)
            plan->seconds += rate_limiter_estimate_wait(&route->limiter, (*planned_count)++);
        batch_queue_remove(&pass->queue, batch);
        batch_release(&pass->queue, batch);
    }
}

struct error *sender_plan(struct sender *sender, struct change_stream *stream, struct destination_plan *plan)
{
    struct pass *pass = &sender->pass;
    struct error *err = NULL;
    begin_pass(sender, PASS_DELIVER, stream);
    for (bool has_more = true; has_more && !err;) {
        struct change change;
        struct span reject_reason;
        if (!(err = stream->next(stream, &change, &has_more)) && has_more)
            err = dispatch_plan_change(pass, &change, &reject_reason);
        if (!has_more)
            batch_queue_flush(&pass->queue);
        if (!err && pass->queue.first)
            err = cancel_check();
        plan_queued_batches(pass, plan);
    }
    batch_queue_clear(&pass->queue);
    return err;
}

void sender_close(struct sender *sender)
{
    for (size_t i = 0; i < sender->transfer_count; i++)
        transfer_free(&sender->transfers[i]);
    free(sender->transfers);
    curl_multi_cleanup(sender->multi);
    results_free(&sender->pass.results);
}
