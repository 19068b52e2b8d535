#include <stdlib.h>

#include "base/hash.h"
#include "base/secret.h"
#include "base/text.h"
#include "drivers/auth/provider.h"
#include "drivers/auth/token_cache.h"

const char *const identity_choices[] = {[IDENTITY_NONE] = "none", [IDENTITY_WORKLOAD] = "workload", NULL};

void *credentials_new(size_t size, const struct credentials_provider *provider,
                      const struct credentials_settings *settings)
{
    struct credentials *credentials = mem_new(size);
    credentials->provider = provider;
    credentials->scheme = "Bearer";
    credentials->cache_key = 1;
    if (settings)
        credentials->settings = *settings;
    if (provider->fetch_token && !credentials->settings.cache)
        credentials->settings.cache = credentials->own_cache = shared_region_new();
    return credentials;
}

void credentials_add_to_cache_key(struct credentials *credentials, const char *text)
{
    credentials->cache_key = hash_combine(credentials->cache_key, span_from_string(text)) | 1;
}

void credentials_set_retry_timeout(struct credentials *credentials, int64_t retry_timeout_ms)
{
    credentials->settings.retry_timeout_ms = retry_timeout_ms;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;
    if (credentials->provider->close)
        credentials->provider->close(credentials);
    shared_region_free(credentials->own_cache);
    token_free(&credentials->static_token);
    pool_free(&credentials->pool);
    free(credentials);
}

static void copy_static_token(const struct token *source, struct token *token)
{
    buf_set(&token->value, buf_get_span(&source->value));
    buf_set(&token->key_id, buf_get_span(&source->key_id));
    buf_set(&token->secret, buf_get_span(&source->secret));
    token->id = 1;
    token->renew_at_ms = TOKEN_NEVER_EXPIRES;
}

static struct error *renew_token(struct credentials *credentials, struct token *token)
{
    bool must_fetch = false;
    struct error *err = token_cache_load(credentials->settings.cache, credentials->cache_key, token, &must_fetch);
    token->is_from_cache = !must_fetch;
    if (err || !must_fetch)
        return err;
    err = credentials->provider->fetch_token(credentials, token);
    size_t size = token->value.len + token->key_id.len + token->secret.len;
    if (!err && size > TOKEN_MAX_BYTES)
        err = error_new(ERROR_AUTH, RETRY_NEVER, "check the URL of the token endpoint",
                        "the token has %zu bytes, and the limit is %d", size, TOKEN_MAX_BYTES);
    token->id = err ? 0 : random_get_u64();
    token_cache_end_fetch(credentials->settings.cache, credentials->cache_key, err ? NULL : token);
    return err;
}

struct error *credentials_get_token(struct credentials *credentials, struct token *token)
{
    const struct credentials_provider *provider = credentials->provider;
    if (!token_needs_renewal(token))
        return NULL;
    struct error *err = NULL;
    if (provider->fetch_token)
        err = renew_token(credentials, token);
    else
        copy_static_token(&credentials->static_token, token);
    secret_add(buf_get_span(&token->value));
    secret_add(buf_get_span(&token->secret));
    return err || !provider->store_token ? err : provider->store_token(credentials, token);
}

bool credentials_invalidate_token(struct credentials *credentials, struct token *token)
{
    if (!credentials->provider->fetch_token)
        return false;
    token_cache_invalidate(credentials->settings.cache, credentials->cache_key, token->id);
    token->renew_at_ms = 0;
    return true;
}

void auth_request_set_authorization(struct auth_request *request, const char *scheme, struct span value)
{
    struct curl_slist *header = http_add_header(NULL, "Authorization: %s %.*s", scheme, (int)value.len, value.data);
    header->next = request->headers;
    request->headers = header;
}

void credentials_authorize_request(const struct credentials *credentials, const struct token *token,
                                   struct auth_request *request)
{
    if (credentials->provider->authorize_request)
        credentials->provider->authorize_request(credentials, token, request);
    else
        auth_request_set_authorization(request, credentials->scheme, buf_get_span(&token->value));
}

struct credentials *credentials_new_static(const char *scheme, struct span value)
{
    static const struct credentials_provider provider = {0};
    struct credentials *credentials = credentials_new(sizeof(*credentials), &provider, NULL);
    credentials->scheme = scheme;
    buf_set(&credentials->static_token.value, value);
    return credentials;
}

void credentials_encode_basic(struct buf *out, struct span user, struct span password)
{
    struct buf pair = {0};
    buf_append_span(&pair, user);
    buf_append_char(&pair, ':');
    buf_append_span(&pair, password);
    secret_add(buf_get_span(&pair));
    text_encode_base64(out, buf_get_span(&pair));
    buf_free(&pair);
}
