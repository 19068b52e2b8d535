#include "drivers/destination/http/transfer.h"

#include <stdlib.h>

#include "drivers/destination/http/request.h"

#define UPLOAD_BUFFERS_BYTES (2 << 20)   /* of all transfers together */
#define RESPONSE_PREFIX_BYTES (16 << 10) /* kept of a response unless endpoint.reads_responses */
#define EPOCH_SECONDS_MIN 1e9            /* a larger value in a retry header is a time, and not a delay */
#define EPOCH_MILLIS_MIN 1e12

static size_t append_response(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t limit = transfer->route->endpoint->reads_responses ? HTTP_RESPONSE_MAX + 1 : RESPONSE_PREFIX_BYTES;
    buf_append(&transfer->response, data, MIN(size * count, limit - transfer->response.len));
    return size * count;
}

/* libcurl silently repeats a request if a reused connection closes without a response. The first attempt may have been
 * applied, so the repeat is aborted and the sender handles the failure. */
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is libcurl's
static int allow_request(void *context, char *remote_address, char *local_address, int remote_port, int local_port)
{
    (void)remote_address, (void)local_address, (void)remote_port, (void)local_port;
    struct transfer *transfer = context;
    bool is_repeat = transfer->is_sent;
    transfer->is_sent = true;
    return is_repeat && !transfer->may_repeat ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static long get_buffer_bytes(const struct route *route)
{
    return MIN(MAX(UPLOAD_BUFFERS_BYTES / (long)concurrency_get_limit(&route->concurrency), 64L << 10), 512L << 10);
}

static void create_handle(struct transfer *transfer, const struct route *route)
{
    curl_easy_cleanup(transfer->handle);
    CURL *handle = transfer->handle = http_new_handle(&route->http);
    transfer->route = route;
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, get_buffer_bytes(route));
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)route->http.timeout_ms);
    curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, append_response);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, allow_request);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
}

void transfer_prepare(struct transfer *transfer, struct batch *batch)
{
    if (transfer->route != batch->route)
        create_handle(transfer, batch->route);
    const struct auth_request request = request_build(batch);
    transfer->batch = batch;
    transfer->method = request.method;
    transfer->headers = request.headers;
    transfer->response.len = 0;
    transfer->is_started = transfer->is_sent = false;
    transfer->may_repeat = batch->route->kind == ENDPOINT_LOOKUPS || batch->job.phase >= JOB_POLL;
    http_set_request(transfer->handle, request.method, request.url, request.body);
    curl_easy_setopt(transfer->handle, CURLOPT_HTTPHEADER, transfer->headers);
}

static int64_t get_retry_after_ms(const struct transfer *transfer, long status)
{
    const struct names *names = &transfer->route->endpoint->retry_headers;
    int64_t delay_ms =
        status >= 300 || transfer->route->endpoint->results.is_enabled ? http_get_retry_after_ms(transfer->handle) : -1;
    for (size_t i = 0; status == 429 && delay_ms < 0 && i < names->count; i++) {
        const char *text = http_get_response_header(transfer->handle, names->items[i]);
        double value = text ? strtod(text, NULL) : 0;
        if (!(value > 0 && value < EPOCH_MILLIS_MIN * 1000))
            continue;
        delay_ms = (int64_t)(value >= EPOCH_MILLIS_MIN ? value : value * 1000);
        delay_ms = value >= EPOCH_SECONDS_MIN ? MAX(0, delay_ms - clock_get_wall_ms()) : delay_ms;
    }
    return delay_ms;
}

struct response_info transfer_get_response(const struct transfer *transfer, CURLcode result)
{
    struct response_info response = {.transfer = TRANSFER_COMPLETE, .body = buf_get_span(&transfer->response)};
    const char *content_type = NULL;
    curl_off_t total_us = 0;
    curl_off_t setup_us = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &response.status);
    curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_TYPE, &content_type);
    curl_easy_getinfo(transfer->handle, CURLINFO_TOTAL_TIME_T, &total_us);
    curl_easy_getinfo(transfer->handle, CURLINFO_CONNECT_TIME_T, &setup_us);
    curl_off_t handshake_us = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_APPCONNECT_TIME_T, &handshake_us);
    if (result != CURLE_OK && !transfer->is_sent)
        response.transfer = TRANSFER_NOT_SENT;
    else if (result != CURLE_OK)
        response.transfer = result == CURLE_OPERATION_TIMEDOUT ? TRANSFER_TIMED_OUT : TRANSFER_BROKEN;
    response.latency_ms = (double)(total_us - MAX(setup_us, handshake_us)) / 1000;
    response.is_csv = content_type && strcasestr(content_type, "csv");
    response.has_location = response.status == 202 && http_get_response_header(transfer->handle, "Location");
    response.retry_after_ms = get_retry_after_ms(transfer, response.status);
    return response;
}

struct error *transfer_new_error(const struct transfer *transfer, CURLcode result)
{
    bool is_aborted_repeat = result == CURLE_ABORTED_BY_CALLBACK;
    struct error *err = http_new_transfer_error(transfer->handle, is_aborted_repeat ? CURLE_RECV_ERROR : result,
                                                &transfer->route->http);
    if (err->code == ERROR_TIMEOUT && transfer->route->endpoint->timeout_ms)
        error_set_hint(err, "check that the server is up and reachable, or raise destination.timeout");
    return err;
}

void transfer_end(struct transfer *transfer)
{
    curl_slist_free_all(transfer->headers);
    transfer->headers = NULL;
    transfer->batch = NULL;
    if (transfer->response.len > (size_t)get_buffer_bytes(transfer->route))
        buf_free(&transfer->response);
}

void transfer_free(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->handle);
    buf_free(&transfer->response);
}
