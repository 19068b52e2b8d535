/* AWS Signature Version 4. Both functions are pure. */
#pragma once

#include "drivers/auth/credentials.h"

struct sigv4_scope {
    const char *service;
    const char *region;
    int64_t time_seconds; /* since 1970 */
};

/* Signs the host and every header of `request` that a proxy preserves. Adds Authorization, Host, X-Amz-Date,
 * X-Amz-Security-Token for a session, and X-Amz-Content-Sha256 for the services that require it. */
void sigv4_sign_request(const struct sigv4_scope *scope, const struct token *token, struct auth_request *request);

/* Appends `url` with the signature of a GET in its query. */
void sigv4_presign_url(struct buf *out, const struct sigv4_scope *scope, const struct token *token, const char *url,
                       int lifetime_seconds);
