/* The BigQuery source, over the REST API: a dry run for the columns, one job, then its result by ranges of rows. */
#include <stdlib.h>

#include "drivers/auth/google.h"
#include "drivers/client/bigquery/job.h"
#include "drivers/client/rest/page_prefetcher.h"
#include "drivers/source/bigquery/config.h"
#include "drivers/source/bigquery/dialect.h"
#include "drivers/source/bigquery/rows.h"
#include "drivers/source/row_error.h"

/* The read-only BigQuery scope cannot start a job. Tables over Google Sheets or Drive files need the Drive scope. */
#define SCOPES GOOGLE_SCOPE_BIGQUERY " https://www.googleapis.com/auth/drive.readonly"

/* A page must fit in a prefetch worker's queue, or the workers would not run concurrently. */
#define PAGE_CELLS 100000
#define PAGE_ROWS_MIN 500

struct bigquery {
    struct source_settings settings;
    struct rest_client rest;
    struct bq_job job;
    struct bq_rows rows;
    int64_t total_rows;
    int64_t page_rows;
    struct page_prefetcher *pages;
    struct source_row row;
};

static struct error *classify_response(void *context, const struct rest_request *request,
                                       struct rest_response *response)
{
    const struct bigquery *bq = context;
    return bq_job_classify_response(&bq->job, request, response);
}

static const struct rest_service service = {"BigQuery", "\"rows\"", classify_response, new_row_too_large_error};

static struct error *bigquery_open(const void *config, const struct source_settings *settings, struct source **source)
{
    const struct bq_config *driver_config = config;
    const struct http_settings http = {ERROR_SOURCE, settings->timeout_ms, .ca_file = driver_config->ca_file};
    const struct google_config google = {driver_config->identity, driver_config->service_account,
                                         "source.serviceAccount", SCOPES};
    struct bigquery *bq = mem_new(sizeof(*bq));
    *source = (struct source *)bq;
    bq->settings = *settings;
    bq->rows.big_numbers = settings->big_numbers;
    bq->job = (struct bq_job){.rest = &bq->rest, .config = &driver_config->job, .model = settings->model};
    rest_open(&bq->rest, &(struct rest_settings){&service, bq, "source", http, .row_limit = settings->row_limit});
    return google_new_credentials(&google, &(struct credentials_settings){.http = http}, &bq->rest.credentials);
}

static struct schema get_schema(const struct bigquery *bq)
{
    return (struct schema){.columns = bq->rows.top.columns, .count = bq->rows.top.count};
}

static struct error *bigquery_describe(struct source *source, struct schema *schema)
{
    struct bigquery *bq = (struct bigquery *)source;
    struct rest_response response = {0};
    struct error *err = bq_job_dry_run(&bq->job, bq->settings.query, &response);
    if (!err)
        err = bq_rows_describe(&bq->rows, rest_get_value(response.root, "/statistics/query/schema/fields"));
    *schema = get_schema(bq);
    rest_response_free(&response);
    return err;
}

static int64_t get_page_row_count(void *context, int64_t page)
{
    const struct bigquery *bq = context;
    return MIN(bq->page_rows, bq->total_rows - page * bq->page_rows);
}

static void append_page_url(void *context, struct buf *url, int64_t page, int64_t from)
{
    const struct bigquery *bq = context;
    bq_job_append_rows_url(&bq->job, url, page * bq->page_rows + from, get_page_row_count(context, page) - from);
}

static struct error *start_pages(struct bigquery *bq, yyjson_val *result)
{
    bq->total_rows = json_get_int(rest_get_value(result, "/totalRows"), -1);
    bq->page_rows = MAX(PAGE_ROWS_MIN, PAGE_CELLS / (int64_t)bq->rows.top.count);
    if (bq->total_rows < 0)
        return rest_new_protocol_error(&bq->rest, "a result without its number of rows");
    bq->pages = page_prefetcher_start(&(struct page_plan){
        .rest = &bq->rest,
        .count = bq->total_rows / bq->page_rows + (bq->total_rows % bq->page_rows > 0),
        .resumable = true,
        .rows = get_page_row_count,
        .url = append_page_url,
    });
    return NULL;
}

static struct error *bigquery_start(struct source *source, const struct scan *scan, struct scan_info *info)
{
    struct bigquery *bq = (struct bigquery *)source;
    const struct schema schema = get_schema(bq);
    struct buf sql = {0};
    struct rest_response response = {0};
    info->is_shard_filtered = bq_build_select(&sql, &bq->settings, &schema, scan);
    struct error *err = bq_job_run(&bq->job, buf_get_string(&sql), &response);
    if (!err && !(err = bq_rows_confirm(&bq->rows, rest_get_value(response.root, "/schema/fields"))))
        err = start_pages(bq, response.root);
    info->has_clock = bq->job.created_ms > 0;
    info->now = info->local_now = timestamp_from_ticks(bq->job.created_ms, 1000);
    info->estimated_rows = bq->total_rows;
    rest_response_free(&response);
    buf_free(&sql);
    return err;
}

static struct error *bigquery_next(struct source *source, const struct source_row **row)
{
    struct bigquery *bq = (struct bigquery *)source;
    yyjson_val *json = NULL;
    struct error *err = page_prefetcher_next_row(bq->pages, &json);
    *row = json ? &bq->row : NULL;
    return err || !json ? err : bq_rows_decode(&bq->rows, json, &bq->row);
}

static struct error *bigquery_end_read(struct source *source)
{
    struct bigquery *bq = (struct bigquery *)source;
    page_prefetcher_free(bq->pages);
    bq_job_close(&bq->job);
    source_row_clear_error(&bq->row);
    bq_rows_free(&bq->rows);
    bq->pages = NULL;
    bq->job = (struct bq_job){.rest = &bq->rest, .config = bq->job.config, .model = bq->job.model};
    bq->rows = (struct bq_rows){.big_numbers = bq->settings.big_numbers};
    return NULL;
}

static void bigquery_close(struct source *source)
{
    struct bigquery *bq = (struct bigquery *)source;
    error_free(bigquery_end_read(source));
    rest_close(&bq->rest);
    free(bq);
}

const struct source_driver source_bigquery = {
    .name = "bigquery",
    .prefixes = (const char *const[]){BQ_PREFIX, NULL},
    .options = bq_options,
    .config_size = sizeof(struct bq_config),
    .dialect = &bq_dialect,
    .is_billed = true,
    .open = bigquery_open,
    .describe = bigquery_describe,
    .start = bigquery_start,
    .next = bigquery_next,
    .close = bigquery_close,
    .check = bq_config_check,
    .end_read = bigquery_end_read,
};
