#include "drivers/client/bigquery/job.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/client/bigquery/error.h"

#define JOBS_MAX 3
#define LABEL_MAX 63
#define PAGE_QUOTA_RETRY_MS 150000 /* two periods of the per-minute quota, and the backoff */

/* Appends the URL of `collection`, or with `verb` of the job in it. The URL ends in a query parameter. */
static const char *add_url(const struct bq_job *job, struct buf *url, const char *collection, const char *verb)
{
    struct span endpoint = span_from_string(job->config->endpoint);
    endpoint.len -= endpoint.data[endpoint.len - 1] == '/';
    buf_append_span(url, endpoint);
    buf_printf(url, "/bigquery/v2/projects/%s/%s", job->config->project, collection);
    if (verb)
        buf_printf(url, "/%s%s", job->id, verb);
    buf_append_text(url, "?prettyPrint=false");
    if (verb && job->location) {
        buf_append_text(url, "&location=");
        text_encode_percent(url, span_from_string(job->location));
    }
    return buf_get_string(url);
}

void bq_job_append_rows_url(const struct bq_job *job, struct buf *url, int64_t from, int64_t count)
{
    add_url(job, url, "queries", "");
    buf_printf(url, "&formatOptions.useInt64Timestamp=true&startIndex=%" PRId64 "&maxResults=%" PRId64, from, count);
}

static void add_label(struct buf *body, const char *model)
{
    buf_append_text(body, "\"labels\":{\"spillway_model\":\"");
    for (size_t i = 0; model[i] && i < LABEL_MAX; i++)
        buf_append_char(body,
                        isalnum((unsigned char)model[i]) || model[i] == '-' ? (char)tolower(model[i]) : (char)'_');
    buf_append_text(body, "\"}");
}

static const char *generate_job_id(struct pool *pool)
{
    return pool_printf(pool, "spillway_%016" PRIx64 "%016" PRIx64, random_get_u64(), random_get_u64());
}

static void add_job(struct buf *body, struct bq_job *job, const char *sql)
{
    const struct bq_job_config *config = job->config;
    buf_append_text(body, "{\"jobReference\":{");
    json_put_text(body, "projectId", config->project);
    json_put_text(body, "jobId", job->id ? job->id : generate_job_id(&job->pool));
    if (job->location)
        json_put_text(body, "location", job->location);
    buf_append_text(body, "},\"configuration\":{");
    add_label(body, job->model);
    json_put_bool(body, "dryRun", !job->id);
    if (job->id)
        buf_printf(body, ",\"jobTimeoutMs\":\"%" PRId64 "\"", cancel_get_remaining_ms());
    buf_append_text(body, ",\"query\":{\"useLegacySql\":false");
    json_put_text(body, "query", sql);
    if (job->id && config->bytes_billed_max)
        buf_printf(body, ",\"maximumBytesBilled\":\"%" PRId64 "\"", config->bytes_billed_max);
    if (config->dataset)
        buf_printf(body, ",\"defaultDataset\":{\"projectId\":\"%s\",\"datasetId\":\"%s\"}", config->project,
                   config->dataset);
    buf_append_text(body, "}}}");
}

/* Inserts a dry run if `job->id` is NULL. */
static struct error *insert_job(struct bq_job *job, const char *sql, struct rest_response *response)
{
    struct buf url = {0};
    struct buf body = {0};
    add_job(&body, job, sql);
    const struct rest_request request = {.url = add_url(job, &url, "jobs", NULL), .body = buf_get_span(&body)};
    struct error *err = rest_call(job->rest->connection, &request, response);
    const char *location = rest_get_text(response->root, "/jobReference/location");
    if (*location)
        job->location = pool_copy_string(&job->pool, location);
    buf_free(&body);
    buf_free(&url);
    return err;
}

struct error *bq_job_dry_run(struct bq_job *job, const char *sql, struct rest_response *response)
{
    job->location = job->config->location;
    struct error *err = insert_job(job, sql, response);
    yyjson_val *failure = rest_get_value(response->root, "/status/errorResult");
    if (err || failure)
        return err ? err : bq_new_job_error(&job->rest->settings, failure, NULL);
    const char *type = rest_get_text(response->root, "/statistics/query/statementType");
    if (strcmp(type, "SELECT") == 0)
        return NULL;
    return error_new(ERROR_MODEL, RETRY_NEVER, "a source is only ever read: make it one SELECT",
                     "BigQuery takes the query for a statement of type \"%s\"", type);
}

static struct error *start_and_wait(struct bq_job *job, const char *sql, struct rest_response *response)
{
    int64_t began_ms = clock_get_ms();
    job->id = generate_job_id(&job->pool);
    job->name = pool_printf(&job->pool, "%s:%s%s%s", job->config->project, job->location ? job->location : "",
                            job->location ? "." : "", job->id);
    job->running = true;
    struct error *err = insert_job(job, sql, response);
    job->is_unconfirmed = response->status == 409;
    struct buf url = {0};
    const struct rest_request request = {.url = add_url(job, &url, "jobs", "")};
    while (!err && strcmp(rest_get_text(response->root, "/status/state"), "DONE") != 0) {
        if (!(err = rest_wait_before_poll(began_ms)))
            err = rest_call(job->rest->connection, &request, response);
        job->is_unconfirmed = false;
    }
    job->running = err != NULL;
    buf_free(&url);
    return err;
}

static struct error *fetch_result_metadata(struct bq_job *job, struct rest_response *response)
{
    int64_t began_ms = clock_get_ms();
    struct buf url = {0};
    bq_job_append_rows_url(job, &url, 0, 0);
    buf_append_text(&url, "&timeoutMs=0");
    const struct rest_request request = {.url = buf_get_string(&url)};
    struct error *err = rest_call(job->rest->connection, &request, response);
    while (!err && !yyjson_is_true(rest_get_value(response->root, "/jobComplete"))) {
        if (!(err = rest_wait_before_poll(began_ms)))
            err = rest_call(job->rest->connection, &request, response);
    }
    buf_free(&url);
    return err;
}

struct error *bq_job_run(struct bq_job *job, const char *sql, struct rest_response *response)
{
    for (int attempt = 1;; attempt++) {
        struct error *err = start_and_wait(job, sql, response);
        yyjson_val *failure = rest_get_value(response->root, "/status/errorResult");
        if (err)
            return err;
        if (!failure)
            break;
        if (attempt == JOBS_MAX || !bq_is_job_retryable(failure))
            return bq_new_job_error(&job->rest->settings, failure, job->name);
        if ((err = cancel_sleep(retry_get_backoff_ms(attempt))))
            return err;
    }
    job->created_ms = json_get_int(rest_get_value(response->root, "/statistics/creationTime"), 0);
    log_info("BigQuery job %s is billed for %" PRId64 " bytes", job->name,
             json_get_int(rest_get_value(response->root, "/statistics/query/totalBytesBilled"), 0));
    return fetch_result_metadata(job, response);
}

struct error *bq_job_classify_response(const struct bq_job *job, const struct rest_request *request,
                                       struct rest_response *response)
{
    bool inserted_before = response->status == 409 && request->body.data && job->id;
    if (response->status == 200 || inserted_before)
        return NULL;
    struct error *err = bq_new_call_error(&job->rest->settings, response, job->name);
    if (response->status == 404 && job->is_unconfirmed)
        err->retry = RETRY_LATER;
    /* Reading pages counts against the tabledata.list quota, which resets each minute. Other quotas take longer. */
    if (request->on_rows && strstr(rest_get_text(response->root, "/error/message"), "tabledata.list"))
        response->retry_budget_ms = PAGE_QUOTA_RETRY_MS;
    else
        response->is_final = err->code == ERROR_LIMIT;
    return err;
}

void bq_job_close(struct bq_job *job)
{
    struct buf url = {0};
    if (job->running)
        rest_cancel_job(job->rest, add_url(job, &url, "jobs", "/cancel"));
    buf_free(&url);
    pool_free(&job->pool);
}
