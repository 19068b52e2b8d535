/* Microsoft Entra access tokens, in exchange for the federated token of AKS workload identity. */
#pragma once

#include "drivers/auth/credentials.h"

#define AZURE_SCOPE_STORAGE "https://storage.azure.com/.default"

/* Reads the AZURE_* variables, so call it only for `identity: workload`. The caller frees `*credentials` after a
 * failure too. */
struct error *azure_new_credentials(const char *scope, const struct credentials_settings *settings,
                                    struct credentials **credentials);
