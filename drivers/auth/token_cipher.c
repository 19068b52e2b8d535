/* The stored form is the nonce, the ciphertext and the tag. The secret is a random token, so one HMAC derives the key.
 */
#include "drivers/auth/token_cipher.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "base/cancel.h"

#define NONCE_BYTES 12
#define TAG_BYTES 16

static bool run_cipher(struct buf *out, struct span in, const char *secret, const void *nonce, unsigned char *tag,
                       bool encrypt)
{
    static const unsigned char key_label[] = "spillway refresh token";
    unsigned char key[EVP_MAX_MD_SIZE];
    unsigned char *output = (unsigned char *)buf_reserve(out, in.len + TAG_BYTES);
    int len = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool succeeded = cipher &&
                     HMAC(EVP_sha256(), secret, (int)strlen(secret), key_label, sizeof(key_label), key, NULL) &&
                     EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, nonce, encrypt) &&
                     EVP_CipherUpdate(cipher, output, &len, (const unsigned char *)in.data, (int)in.len) &&
                     (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag)) &&
                     EVP_CipherFinal_ex(cipher, output + len, &len) &&
                     (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag));
    EVP_CIPHER_CTX_free(cipher);
    out->len += succeeded ? in.len : 0;
    return succeeded;
}

void token_encrypt(struct buf *out, struct span plaintext, const char *secret)
{
    unsigned char nonce[NONCE_BYTES] = {0};
    unsigned char tag[TAG_BYTES];
    bool has_nonce = RAND_bytes(nonce, sizeof(nonce)) == 1;
    buf_append(out, nonce, sizeof(nonce));
    if (!has_nonce || !run_cipher(out, plaintext, secret, nonce, tag, true))
        exit_immediately("OpenSSL could not encrypt the refresh token", 1);
    buf_append(out, tag, sizeof(tag));
}

bool token_decrypt(struct buf *out, struct span encrypted, const char *secret)
{
    if (encrypted.len <= NONCE_BYTES + TAG_BYTES)
        return false;
    unsigned char tag[TAG_BYTES];
    memcpy(tag, encrypted.data + encrypted.len - TAG_BYTES, TAG_BYTES);
    struct span text = {encrypted.data + NONCE_BYTES, encrypted.len - NONCE_BYTES - TAG_BYTES};
    return run_cipher(out, text, secret, encrypted.data, tag, false);
}
