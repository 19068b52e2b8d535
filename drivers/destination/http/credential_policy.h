/* Decides which of a destination's values are credentials. Those are masked, are refused over plaintext, and can be
 * rotated without sending any row again. */
#pragma once

#include "drivers/destination/http/config.h"

/* Registers as a secret the value of each ${env:NAME} in a request's path, query, headers or body. */
void credential_policy_mask_variables(const struct node *section);

/* Registers the endpoint's credential headers as secrets, and adds a diagnostic if it would send a credential over
 * http:// to a remote host. */
void credential_policy_check_endpoint(struct options_reader *reader, const struct endpoint *endpoint);

bool credential_policy_has_credentials(const struct endpoint *endpoint);

/* Adds the URL's origin to reader->destination_hash, and the constant header and body values that are not credentials
 * to reader->destination_scope_hash. Nodes from `builtin_file`, which may be NULL, are left out. */
void credential_policy_hash_destination(struct options_reader *reader, const struct endpoint *rows,
                                        const char *builtin_file);
