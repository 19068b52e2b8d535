/* A credential with a limited lifetime. */
#pragma once

#include "base/buf.h"

#define TOKEN_NEVER_EXPIRES INT64_MAX

/* A zeroed token is empty and due for renewal. It belongs to one thread. */
struct token {
    struct buf value;    /* the bearer token; for AWS, the session token, which may be empty */
    struct buf key_id;   /* AWS: the access key id */
    struct buf secret;   /* AWS: the secret access key. OAuth 2: the newest refresh token. */
    int64_t renew_at_ms; /* on clock_get_ms */
    uint64_t id;         /* nonzero, and different for each fetch */
    bool is_from_cache;  /* another caller fetched it */
};

bool token_needs_renewal(const struct token *token);

/* Schedules the renewal five minutes before `lifetime_ms` has passed, or after half of it if that is later. */
void token_set_lifetime(struct token *token, int64_t lifetime_ms);

void token_free(struct token *token);
