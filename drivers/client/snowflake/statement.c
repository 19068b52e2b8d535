#include "drivers/client/snowflake/statement.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "drivers/client/snowflake/error.h"

#define PATH "/api/v2/statements"
#define TIMEOUT_MAX_SECONDS 604800

static void put_if_set(struct buf *body, const char *name, const char *value)
{
    if (value)
        json_put_text(body, name, value);
}

static void add_body(struct buf *body, const struct sf_statement *statement, const char *sql)
{
    const struct sf_session_config *config = statement->config;
    int64_t seconds = cancel_get_remaining_ms() / 1000 + 1;
    char *tag = mem_printf("spillway model=%s", statement->model);
    buf_append_char(body, '{');
    json_put_text(body, "statement", sql);
    json_put_int(body, "timeout", MIN(seconds, TIMEOUT_MAX_SECONDS));
    put_if_set(body, "database", config->database);
    put_if_set(body, "schema", config->schema);
    put_if_set(body, "warehouse", config->warehouse);
    put_if_set(body, "role", config->role);
    /* An account's ROWS_PER_RESULTSET would silently truncate the result. */
    buf_append_text(body,
                    ",\"parameters\":{\"timezone\":\"UTC\",\"multi_statement_count\":\"1\",\"rows_per_resultset\":0");
    json_put_text(body, "query_tag", tag);
    buf_append_text(body, "}}");
    free(tag);
}

static void add_request_id(struct buf *url)
{
    char bytes[16];
    memcpy(bytes, (uint64_t[]){random_get_u64(), random_get_u64()}, sizeof(bytes));
    bytes[6] = (char)((bytes[6] & 0x0f) | 0x40); /* a version 4 UUID */
    bytes[8] = (char)((bytes[8] & 0x3f) | 0x80);
    text_format_uuid(url, bytes);
}

/* A retry with the same requestId and retry=true returns the first attempt's handle and starts nothing. The first
 * attempt omits retry=true, which makes Snowflake search its statement history. */
static struct error *submit_statement(struct sf_statement *statement, const char *sql, struct rest_response *response)
{
    struct buf url = {0};
    struct buf body = {0};
    buf_printf(&url, "%s" PATH "?async=true&requestId=", statement->config->origin);
    add_request_id(&url);
    add_body(&body, statement, sql);
    char *retry_url = mem_printf("%s&retry=true", buf_get_string(&url));
    const struct rest_request request = {buf_get_string(&url), retry_url, .body = buf_get_span(&body)};
    struct error *err = rest_call(statement->rest->connection, &request, response);
    /* Without its handle, a statement that did start could not be cancelled. */
    if (err && cancel_is_requested() && statement->rest->has_reached_server)
        rest_call_after_cancellation(statement->rest, retry_url, request.body, response);
    else if (err && !statement->rest->has_reached_server && statement->config->has_dotted_account)
        err = error_set_hint(err, "write an account identifier ORG.ACCOUNT with a hyphen, as ORG-ACCOUNT; otherwise %s",
                             err->hint);
    free(retry_url);

    const char *handle = rest_get_text(response->root, "/statementHandle");
    statement->running = *handle && response->status == 202;
    statement->url.len = 0;
    buf_printf(&statement->url, "%s" PATH "/", statement->config->origin);
    text_encode_percent(&statement->url, span_from_string(handle));
    buf_free(&body);
    buf_free(&url);
    return err || *handle ? err : rest_new_protocol_error(statement->rest, "a response without a statement handle");
}

struct error *sf_statement_run(struct sf_statement *statement, const char *sql, struct rest_response *response)
{
    int64_t began_ms = clock_get_ms();
    struct error *err = cancel_check();
    if (err || (err = submit_statement(statement, sql, response)))
        return err;
    const struct rest_request request = {.url = buf_get_string(&statement->url)};
    while (!err && response->status != 200) {
        if (!(err = rest_wait_before_poll(began_ms)))
            err = rest_call(statement->rest->connection, &request, response);
    }
    statement->running = err && response->status != 422;
    return err;
}

struct error *sf_statement_classify_response(const struct sf_statement *statement, const struct rest_request *request,
                                             struct rest_response *response)
{
    /* To a poll, a 429 that names the statement means that it is still running. */
    bool busy = response->status == 429 && !request->body.data && !request->on_rows &&
                *rest_get_text(response->root, "/statementHandle");
    if ((response->status == 200 && !sf_is_result_incomplete(response)) || response->status == 202 || busy)
        return NULL;
    return sf_new_error(&statement->rest->settings, statement->config, response);
}

void sf_statement_close(struct sf_statement *statement)
{
    buf_append_text(&statement->url, "/cancel");
    if (statement->running)
        rest_cancel_job(statement->rest, buf_get_string(&statement->url));
    buf_free(&statement->url);
}
