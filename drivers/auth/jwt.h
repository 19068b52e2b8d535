/* RSA keys, and the RS256 tokens that they sign. */
#pragma once

#include <openssl/evp.h>

#include "base/buf.h"
#include "base/error.h"

#define JWT_LIFETIME_SECONDS 3540 /* Google and Snowflake allow an hour, by their own clocks */

/* Reads a PEM private key, which the model gave under `setting`. Free it with EVP_PKEY_free. */
struct error *jwt_read_key(const char *pem, const char *passphrase, const char *setting, EVP_PKEY **key);

/* Appends the base64 of the SHA-256 of the public key. */
void jwt_write_fingerprint(struct buf *out, EVP_PKEY *key);

/* Replaces `token`, and registers it as a secret. `claims` is an unclosed JSON object; `iat` and `exp` are added to it.
 * `key_id` may be NULL. */
struct error *jwt_sign(struct buf *token, EVP_PKEY *key, const char *key_id, struct buf *claims);
