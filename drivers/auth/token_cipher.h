/* Encrypts a token under another with AES-256-GCM, so that the state database alone reveals neither. */
#pragma once

#include "base/buf.h"

void token_encrypt(struct buf *out, struct span plaintext, const char *secret);
bool token_decrypt(struct buf *out, struct span encrypted, const char *secret); /* false for another `secret` */
