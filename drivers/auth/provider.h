/* What a provider implements. Only drivers/auth includes this. */
#pragma once

#include "drivers/auth/credentials.h"

struct credentials_provider {
    /* Replaces the fields of `token`, which holds the previous token if there was one, and sets `renew_at_ms`. NULL
     * if the credentials are `static_token`. */
    struct error *(*fetch_token)(struct credentials *credentials, struct token *token);
    /* Optional. Called with each new token, whether it was fetched or came from the cache. */
    struct error *(*store_token)(struct credentials *credentials, const struct token *token);
    /* Optional; the default is `Authorization: SCHEME VALUE`. */
    void (*authorize_request)(const struct credentials *credentials, const struct token *token,
                              struct auth_request *request);
    void (*close)(struct credentials *credentials); /* optional */
};

/* The first member of each provider's own struct. */
struct credentials {
    const struct credentials_provider *provider;
    struct credentials_settings settings;
    struct shared_region *own_cache;
    uint64_t cache_key;
    const char *scheme;
    struct token static_token;
    struct pool pool;
};

/* Returns `size` zeroed bytes that start with a struct credentials. `settings` may be NULL if no request is made. */
void *credentials_new(size_t size, const struct credentials_provider *provider,
                      const struct credentials_settings *settings) NEVER_NULL;

/* Credentials share a token if they added the same texts. `text` may be NULL. */
void credentials_add_to_cache_key(struct credentials *credentials, const char *text);

void auth_request_set_authorization(struct auth_request *request, const char *scheme, struct span value);
