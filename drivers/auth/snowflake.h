/* Snowflake's key-pair authentication: the token is a JWT that is signed locally. */
#pragma once

#include "drivers/auth/credentials.h"

/* `subject` is ACCOUNT.USER in upper case. `setting` names `private_key` in errors. `passphrase` may be NULL. The
 * caller frees `*credentials` after a failure too. */
struct error *snowflake_new_credentials(const char *subject, const char *private_key, const char *passphrase,
                                        const char *setting, struct credentials **credentials);
