/* OAuth 2 client credentials and refresh tokens (RFC 6749). */
#pragma once

#include "drivers/auth/credentials.h"

enum oauth2_client_auth { OAUTH2_CLIENT_AUTH_BODY, OAUTH2_CLIENT_AUTH_BASIC };

extern const char *const oauth2_client_auth_choices[];

struct oauth2_config {
    const char *token_url;
    const char *client_id;
    const char *client_secret;
    const char *scope;
    const char *refresh_token;     /* NULL: the client credentials grant */
    int client_auth;               /* enum oauth2_client_auth */
    const struct node *parameters; /* optional: a map of further form fields */
};

/* Durable storage for a rotated refresh token, which is passed to it encrypted. */
struct refresh_token_store {
    struct error *(*load)(void *context, const char *name, struct buf *value); /* leaves `value` empty if absent */
    struct error *(*save)(void *context, const char *name, struct span value);
    void *context;
    bool has_other_writers; /* processes that do not share the token cache use the same refresh token */
};

/* `config` must outlive the credentials. `store` may be NULL; with one, use the credentials from one thread. */
struct credentials *oauth2_new_credentials(const struct oauth2_config *config, const struct refresh_token_store *store,
                                           const struct credentials_settings *settings) NEVER_NULL;
