/* The Snowflake source, over the SQL API: one statement for the columns, one for the rows, then its partitions. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/auth/snowflake.h"
#include "drivers/client/rest/page_prefetcher.h"
#include "drivers/client/snowflake/statement.h"
#include "drivers/source/row_error.h"
#include "drivers/source/snowflake/config.h"
#include "drivers/source/snowflake/dialect.h"
#include "drivers/source/snowflake/rows.h"

#define TOKEN_TYPE "X-Snowflake-Authorization-Token-Type: "

struct snowflake {
    struct source_settings settings;
    struct rest_client rest;
    struct sf_statement statement;
    struct sf_rows rows;
    int64_t *partition_rows;
    struct page_prefetcher *pages;
    struct source_row row;
};

static struct error *classify_response(void *context, const struct rest_request *request,
                                       struct rest_response *response)
{
    const struct snowflake *sf = context;
    return sf_statement_classify_response(&sf->statement, request, response);
}

static const struct rest_service service = {"Snowflake", "\"data\"", classify_response, new_row_too_large_error};

static struct error *snowflake_open(const void *config, const struct source_settings *settings, struct source **source)
{
    const struct sf_config *driver_config = config;
    const struct http_settings http = {ERROR_SOURCE, settings->timeout_ms, .ca_file = driver_config->ca_file};
    const char *header = driver_config->private_key ? TOKEN_TYPE "KEYPAIR_JWT" : TOKEN_TYPE "PROGRAMMATIC_ACCESS_TOKEN";
    struct snowflake *sf = mem_new(sizeof(*sf));
    *source = (struct source *)sf;
    sf->settings = *settings;
    sf->statement =
        (struct sf_statement){.rest = &sf->rest, .config = &driver_config->session, .model = settings->model};
    rest_open(&sf->rest, &(struct rest_settings){&service, sf, "source", http, header, settings->row_limit});
    if (driver_config->private_key)
        return snowflake_new_credentials(driver_config->session.subject, driver_config->private_key,
                                         driver_config->passphrase, "source.privateKey", &sf->rest.credentials);
    sf->rest.credentials = credentials_new_static("Bearer", span_from_string(driver_config->password));
    return NULL;
}

static struct schema get_schema(const struct snowflake *sf)
{
    return (struct schema){.columns = sf->rows.columns, .count = sf->rows.count};
}

/* The API has no read-only mode. Only a query compiles as a subquery, so this also refuses an anonymous procedure or a
 * chain of statements. */
static struct error *snowflake_describe(struct source *source, struct schema *schema)
{
    struct snowflake *sf = (struct snowflake *)source;
    struct buf sql = {0};
    struct rest_response response = {0};
    sql_append_tag(&sql, sf->settings.model);
    buf_printf(&sql, "SELECT * FROM (%s\n) LIMIT 0", sf->settings.query);
    struct error *err = sf_statement_run(&sf->statement, buf_get_string(&sql), &response);
    if (!err)
        err = sf_rows_describe(&sf->rows, rest_get_value(response.root, "/resultSetMetaData/rowType"));
    *schema = get_schema(sf);
    rest_response_free(&response);
    buf_free(&sql);
    return err;
}

static int64_t get_partition_row_count(void *context, int64_t partition)
{
    const struct snowflake *sf = context;
    return sf->partition_rows[partition];
}

/* Partition 0 is fetched again: it arrived before its columns were known, and can be too large to hold. */
static void append_partition_url(void *context, struct buf *url, int64_t partition, int64_t from)
{
    (void)from;
    const struct snowflake *sf = context;
    buf_append_span(url, buf_get_span(&sf->statement.url));
    if (partition)
        buf_printf(url, "?partition=%" PRId64, partition);
}

static struct error *start_partitions(struct snowflake *sf, yyjson_val *metadata, int64_t total)
{
    yyjson_arr_iter items = yyjson_arr_iter_with(rest_get_value(metadata, "/partitionInfo"));
    sf->partition_rows = mem_new((items.max + 1) * sizeof(*sf->partition_rows));
    int64_t remaining = total;
    for (size_t i = 0; remaining >= 0 && i < items.max; i++) {
        sf->partition_rows[i] = json_get_int(rest_get_value(yyjson_arr_iter_next(&items), "/rowCount"), -1);
        remaining = sf->partition_rows[i] < 0 ? -1 : remaining - sf->partition_rows[i];
    }
    if (remaining)
        return rest_new_protocol_error(&sf->rest, "a result whose partitions do not add up to its number of rows");
    sf->pages = page_prefetcher_start(&(struct page_plan){.rest = &sf->rest,
                                                          .count = total ? (int64_t)items.max : 0,
                                                          .rows = get_partition_row_count,
                                                          .url = append_partition_url});
    return NULL;
}

static struct error *snowflake_start(struct source *source, const struct scan *scan, struct scan_info *info)
{
    struct snowflake *sf = (struct snowflake *)source;
    const struct schema schema = get_schema(sf);
    struct buf sql = {0};
    struct rest_response response = {0};
    info->is_shard_filtered = sf_build_select(&sql, &sf->settings, &schema, scan);
    struct error *err = sf_statement_run(&sf->statement, buf_get_string(&sql), &response);
    yyjson_val *metadata = rest_get_value(response.root, "/resultSetMetaData");
    int64_t created_ms = json_get_int(rest_get_value(response.root, "/createdOn"), 0);
    info->has_clock = created_ms > 0;
    info->now = info->local_now = timestamp_from_ticks(created_ms, 1000);
    info->estimated_rows = json_get_int(rest_get_value(metadata, "/numRows"), -1);
    if (!err && !(err = sf_rows_confirm(&sf->rows, rest_get_value(metadata, "/rowType"))))
        err = start_partitions(sf, metadata, info->estimated_rows);
    rest_response_free(&response);
    buf_free(&sql);
    return err;
}

static struct error *snowflake_next(struct source *source, const struct source_row **row)
{
    struct snowflake *sf = (struct snowflake *)source;
    yyjson_val *json = NULL;
    struct error *err = page_prefetcher_next_row(sf->pages, &json);
    *row = json ? &sf->row : NULL;
    return err || !json ? err : sf_rows_decode(&sf->rows, json, &sf->row);
}

static struct error *snowflake_end_read(struct source *source)
{
    struct snowflake *sf = (struct snowflake *)source;
    page_prefetcher_free(sf->pages);
    sf_statement_close(&sf->statement);
    source_row_clear_error(&sf->row);
    sf_rows_free(&sf->rows);
    free(sf->partition_rows);
    sf->pages = NULL;
    sf->partition_rows = NULL;
    sf->statement =
        (struct sf_statement){.rest = &sf->rest, .config = sf->statement.config, .model = sf->statement.model};
    sf->rows = (struct sf_rows){0};
    return NULL;
}

static void snowflake_close(struct source *source)
{
    struct snowflake *sf = (struct snowflake *)source;
    error_free(snowflake_end_read(source));
    rest_close(&sf->rest);
    free(sf);
}

const struct source_driver source_snowflake = {
    .name = "snowflake",
    .prefixes = (const char *const[]){"snowflake://", NULL},
    .options = sf_options,
    .config_size = sizeof(struct sf_config),
    .dialect = &sf_dialect,
    .is_billed = true,
    .open = snowflake_open,
    .describe = snowflake_describe,
    .start = snowflake_start,
    .next = snowflake_next,
    .close = snowflake_close,
    .check = sf_config_check,
    .end_read = snowflake_end_read,
};
