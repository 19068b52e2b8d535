#include "drivers/auth/jwt.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

#define PEM_LINE_MIN_BYTES 40

struct passphrase_prompt {
    const char *passphrase;
    bool was_called;
};

/* OpenSSL's own callback would prompt on the terminal. */
static int copy_passphrase(char *output, int capacity, int is_encrypting, void *context)
{
    (void)is_encrypting;
    struct passphrase_prompt *prompt = context;
    struct span passphrase = span_from_string(prompt->passphrase);
    prompt->was_called = true;
    if (!passphrase.len || passphrase.len > (size_t)capacity)
        return -1;
    memcpy(output, passphrase.data, passphrase.len);
    return (int)passphrase.len;
}

/* Line by line, since a message would not keep the line breaks. */
static void register_key_secrets(const char *pem)
{
    while (*(pem += strspn(pem, "\r\n"))) {
        size_t len = strcspn(pem, "\r\n");
        if (len >= PEM_LINE_MIN_BYTES)
            secret_add((struct span){pem, len});
        pem += len;
    }
}

struct error *jwt_read_key(const char *pem, const char *passphrase, const char *setting, EVP_PKEY **key)
{
    struct passphrase_prompt prompt = {passphrase, false};
    register_key_secrets(pem);
    BIO *in = BIO_new_mem_buf(pem, -1);
    *key = PEM_read_bio_PrivateKey(in, NULL, copy_passphrase, &prompt);
    BIO_free(in);
    ERR_clear_error();
    if (*key && EVP_PKEY_is_a(*key, "RSA"))
        return NULL;
    if (!*key && prompt.was_called)
        return error_new(ERROR_MODEL, RETRY_NEVER,
                         "set source.passphrase to the passphrase of the key, as in ${secret:passphrase}",
                         "%s is encrypted, and %s", setting,
                         passphrase ? "the passphrase does not decrypt it" : "there is no passphrase");
    return error_new(ERROR_MODEL, RETRY_NEVER, "give the whole key, from its BEGIN line to its END line, not its path",
                     "%s is not an RSA private key in PEM form", setting);
}

void jwt_write_fingerprint(struct buf *out, EVP_PKEY *key)
{
    unsigned char *der = NULL;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    int len = i2d_PUBKEY(key, &der);
    SHA256(der, (size_t)MAX(len, 0), digest);
    OPENSSL_free(der);
    text_encode_base64(out, (struct span){(const char *)digest, sizeof(digest)});
}

static bool sign_rs256(struct buf *signature, EVP_PKEY *key, struct span text)
{
    size_t len = (size_t)EVP_PKEY_get_size(key);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(context, (unsigned char *)buf_reserve(signature, len), &len,
                                    (const unsigned char *)text.data, text.len) == 1;
    EVP_MD_CTX_free(context);
    signature->len = is_signed ? len : 0;
    return is_signed;
}

struct error *jwt_sign(struct buf *token, EVP_PKEY *key, const char *key_id, struct buf *claims)
{
    struct buf header = {0};
    buf_append_text(&header, "{\"alg\":\"RS256\",\"typ\":\"JWT\"");
    if (key_id)
        json_put_text(&header, "kid", key_id);
    buf_append_char(&header, '}');
    int64_t now = clock_get_wall_ms() / 1000;
    json_put_int(claims, "iat", now);
    json_put_int(claims, "exp", now + JWT_LIFETIME_SECONDS);
    buf_append_char(claims, '}');

    token->len = 0;
    text_encode_base64url(token, buf_get_span(&header));
    buf_append_char(token, '.');
    text_encode_base64url(token, buf_get_span(claims));
    struct buf signature = {0};
    bool is_signed = sign_rs256(&signature, key, buf_get_span(token));
    buf_append_char(token, '.');
    text_encode_base64url(token, buf_get_span(&signature));
    secret_add(buf_get_span(token));
    buf_free(&header);
    buf_free(&signature);
    return is_signed ? NULL
                     : error_new(ERROR_MODEL, RETRY_NEVER, "use an RSA key of 2048 bits or more",
                                 "the private key cannot sign a token");
}
