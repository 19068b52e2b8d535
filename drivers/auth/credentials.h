/* The credentials interface. Each provider's header has a constructor, which makes no request. For each request:
 *
 *     err = credentials_get_token(credentials, &token);
 *     credentials_authorize_request(credentials, &token, &request);
 *
 * Threads may share `credentials`; each keeps a token of its own. */
#pragma once

#include "base/http.h"
#include "base/options.h"
#include "base/shared_region.h"
#include "drivers/auth/token.h"

enum identity { IDENTITY_NONE, IDENTITY_WORKLOAD };

extern const char *const identity_choices[];

/* The options table row for an int, at `member_offset`, that holds an enum identity. */
// clang-format off
#define IDENTITY_OPTION(key, member_offset)                                                                            \
    {key, OPT_CHOICE, OPT_NO_FINGERPRINT, member_offset, "none", identity_choices,                                     \
     .help = "`workload` uses the cloud identity of the pod in place of a key. Without it, no ambient credential is "  \
             "read."}
// clang-format on

/* Copied by the constructors; the strings and `cache` must outlive the credentials. */
struct credentials_settings {
    struct http_settings http;   /* for token endpoints */
    int64_t retry_timeout_ms;    /* for a transient failure of a token endpoint; 0 if the caller retries RETRY_LATER */
    struct shared_region *cache; /* see token_cache.h; NULL if no other credentials object shares the token */
};

/* A request, exactly as it will be sent. */
struct auth_request {
    const char *method;
    const char *url; /* percent-encoded */
    struct span body;
    const char *body_sha256; /* optional, in hexadecimal: replaces `body`, for one that is streamed */
    struct curl_slist *headers;
};

struct credentials;

/* Updates `token`, unless it is still fresh: from the cache, or else from the provider. Registers it as a secret. */
struct error *credentials_get_token(struct credentials *credentials, struct token *token);

/* Adds Authorization, and the headers that a signature needs, to `request->headers`. Call it after adding every other
 * header, and again for each attempt. It does no I/O. */
void credentials_authorize_request(const struct credentials *credentials, const struct token *token,
                                   struct auth_request *request);

/* For a token that the server rejected. Returns whether credentials_get_token may now return a different one. */
bool credentials_invalidate_token(struct credentials *credentials, struct token *token);

/* Replaces settings.retry_timeout_ms. No other thread may be using `credentials`. */
void credentials_set_retry_timeout(struct credentials *credentials, int64_t retry_timeout_ms);

void credentials_free(struct credentials *credentials);

/* `Authorization: SCHEME VALUE` with a fixed `value`. `scheme` must outlive the credentials. */
struct credentials *credentials_new_static(const char *scheme, struct span value) NEVER_NULL;

/* Appends the value for the Basic scheme. */
void credentials_encode_basic(struct buf *out, struct span user, struct span password);
