/* Google access tokens, from a service account's key or from the workload's identity. */
#pragma once

#include "drivers/auth/credentials.h"

#define GOOGLE_SCOPE_CLOUD_PLATFORM "https://www.googleapis.com/auth/cloud-platform"
#define GOOGLE_SCOPE_BIGQUERY "https://www.googleapis.com/auth/bigquery"
#define GOOGLE_SCOPE_STORAGE "https://www.googleapis.com/auth/devstorage.read_write"

struct google_config {
    enum identity identity;
    const char *service_account; /* the JSON key; required unless `identity` is IDENTITY_WORKLOAD */
    const char *setting;         /* names `service_account` in errors, as in "source.serviceAccount" */
    const char *scope;           /* one or more, separated by spaces */
};

/* The caller frees `*credentials` after a failure too. */
struct error *google_new_credentials(const struct google_config *config, const struct credentials_settings *settings,
                                     struct credentials **credentials);
