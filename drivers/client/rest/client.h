/* Calls to a warehouse's JSON API, with credentials, streamed responses, retries and polling. */
#pragma once

#include "base/json.h"
#include "base/retry.h"
#include "drivers/auth/credentials.h"
#include "drivers/client/rest/row_splitter.h"

/* One connection. It belongs to one thread. */
struct rest_connection;

/* A zeroed response is empty. */
struct rest_response {
    long status;
    yyjson_doc *doc;         /* without its rows */
    yyjson_val *root;        /* NULL if the body is not JSON */
    bool is_final;           /* its error may be transient, but repeating this call cannot help */
    int64_t retry_budget_ms; /* how long to retry its error, if that is longer than timeouts.read */
};

struct rest_request {
    const char *url;
    const char *retry_url; /* optional: replaces `url` after the first attempt */
    struct span body;      /* a POST, unless its `data` is NULL */

    bool is_cleanup; /* see http_request */

    /* Optional. Takes the rows from `splitter` as they arrive; without it they are discarded. */
    struct error *(*on_rows)(void *context, struct row_splitter *splitter, bool is_last);
    void *context;
};

struct rest_service {
    const char *name;
    const char *rows_member; /* see struct row_splitter */

    /* Returns the error that `response` represents, or NULL. RETRY_LATER repeats the call. Called from any thread. */
    struct error *(*classify_response)(void *context, const struct rest_request *request,
                                       struct rest_response *response);
    struct error *(*new_row_too_large_error)(int64_t row_limit);
};

struct rest_settings {
    const struct rest_service *service;
    void *context;             /* for the service's callbacks */
    const char *section;       /* "source" or "destination", for messages */
    struct http_settings http; /* its error_code applies to every error without a more specific one */
    const char *header;        /* optional, for every request */
    int64_t row_limit;
};

/* The state that all connections share. */
struct rest_client {
    struct rest_settings settings;
    struct credentials *credentials;    /* set it after rest_open; rest_close frees it */
    struct rest_connection *connection; /* for the thread that opened the client */
    atomic_bool has_reached_server;
};

void rest_open(struct rest_client *rest, const struct rest_settings *settings);
void rest_close(struct rest_client *rest);

/* Once `*is_abandoned` is set, every wait of the connection fails. `is_abandoned` may be NULL. */
struct rest_connection *rest_connection_new(struct rest_client *rest, const atomic_bool *is_abandoned) NEVER_NULL;
void rest_connection_free(struct rest_connection *connection);

/* Makes one attempt, and a second with a new token after a 401. Replaces the content of `response`. */
struct error *rest_attempt_call(struct rest_connection *connection, const struct rest_request *request,
                                struct rest_response *response);

/* retry_wait for the `failure` of an attempt. `retry` starts zeroed. */
struct error *rest_wait_before_retry(struct rest_connection *connection, struct retry_state *retry,
                                     const struct rest_response *response, struct error *failure);

/* Repeats rest_attempt_call until it succeeds or has been failing for timeouts.read. */
struct error *rest_call(struct rest_connection *connection, const struct rest_request *request,
                        struct rest_response *response);

/* Waits before the next poll of a job that began at `began_ms`. The interval grows with the job's age. */
struct error *rest_wait_before_poll(int64_t began_ms);

/* Makes one short attempt although the run is cancelled. If it fails, `response` is empty. */
void rest_call_after_cancellation(struct rest_client *rest, const char *url, struct span body,
                                  struct rest_response *response);

/* Cancels a remote job. Errors are ignored, since the job has its own timeout. */
void rest_cancel_job(struct rest_client *rest, const char *url);

/* For a response that violates the API's protocol. `what` completes "SERVICE sent ". */
struct error *rest_new_protocol_error(const struct rest_client *rest, const char *what) NEVER_NULL;

yyjson_val *rest_get_value(yyjson_val *value, const char *pointer);           /* by JSON Pointer; NULL if absent */
const char *rest_get_text(yyjson_val *value, const char *pointer) NEVER_NULL; /* "" unless it is a string */
void rest_response_free(struct rest_response *response);
