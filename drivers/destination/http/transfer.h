/* One attempt at a batch's request, on a libcurl easy handle. */
#pragma once

#include "drivers/destination/http/batch.h"
#include "drivers/destination/http/response_classifier.h"

/* A zeroed transfer is idle. */
struct transfer {
    CURL *handle;
    const struct route *route; /* the one that `handle` is configured for */
    struct batch *batch;       /* NULL while the transfer is idle */
    const char *method;
    struct curl_slist *headers;
    struct buf response;
    uint64_t number;        /* among all requests, from 1 */
    uint64_t limiter_index; /* from rate_limiter_try_start */
    bool is_started;        /* libcurl has processed it at least once */
    bool is_sent;           /* a connection was ready, so the server may have received the request */
    bool may_repeat;        /* the request modifies nothing */
};

/* Configures transfer->handle for the batch's next request. */
void transfer_prepare(struct transfer *transfer, struct batch *batch);

/* `result` is libcurl's for the finished transfer. The body is valid until transfer_end. */
struct response_info transfer_get_response(const struct transfer *transfer, CURLcode result);
struct error *transfer_new_error(const struct transfer *transfer, CURLcode result) NEVER_NULL;

void transfer_end(struct transfer *transfer);
void transfer_free(struct transfer *transfer);
