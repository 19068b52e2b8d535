#include "drivers/auth/snowflake.h"

#include "base/json.h"
#include "drivers/auth/jwt.h"
#include "drivers/auth/provider.h"

struct key_pair {
    struct credentials base;
    const char *subject;
    EVP_PKEY *key;
};

static struct error *fetch_token(struct credentials *credentials, struct token *token)
{
    const struct key_pair *key_pair = (struct key_pair *)credentials;
    struct buf issuer = {0};
    struct buf claims = {0};
    buf_printf(&issuer, "%s.SHA256:", key_pair->subject);
    jwt_write_fingerprint(&issuer, key_pair->key);
    buf_append_char(&claims, '{');
    json_put_text(&claims, "iss", buf_get_string(&issuer));
    json_put_text(&claims, "sub", key_pair->subject);
    struct error *err = jwt_sign(&token->value, key_pair->key, NULL, &claims);
    token_set_lifetime(token, (int64_t)JWT_LIFETIME_SECONDS * 1000);
    buf_free(&claims);
    buf_free(&issuer);
    return err;
}

static void close_key_pair(struct credentials *credentials)
{
    EVP_PKEY_free(((struct key_pair *)credentials)->key);
}

struct error *snowflake_new_credentials(const char *subject, const char *private_key, const char *passphrase,
                                        const char *setting, struct credentials **credentials)
{
    static const struct credentials_provider provider = {.fetch_token = fetch_token, .close = close_key_pair};
    struct key_pair *key_pair = credentials_new(sizeof(*key_pair), &provider, NULL);
    *credentials = &key_pair->base;
    key_pair->subject = pool_copy_string(&key_pair->base.pool, subject);
    return jwt_read_key(private_key, passphrase, setting, &key_pair->key);
}
