/* Builds a batch's next request: its method, URL, body, headers and signature. */
#pragma once

#include "drivers/auth/credentials.h"
#include "drivers/destination/http/batch.h"

/* The URL and the body belong to `batch`; the body's data is NULL if there is none. Free the headers with
 * curl_slist_free_all. */
struct auth_request request_build(struct batch *batch);

/* A HEAD of `url` with only the route's credentials and configured headers. */
struct auth_request request_build_head(const struct route *route, const char *url);

/* Appends the request as text, with secrets masked and the body uncompressed. */
void request_describe(struct batch *batch, struct buf *out);

/* Appends Standard Webhooks' "v1,SIGNATURE". */
void request_write_signature(struct buf *out, struct span key, const char *id, int64_t timestamp, struct span body);
