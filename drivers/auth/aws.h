/* AWS credentials, which authorize a request with SigV4: a static key, or the workload's identity. */
#pragma once

#include "drivers/auth/credentials.h"

struct aws_config {
    enum identity identity;
    const char *access_key_id; /* with `secret_access_key`, required unless `identity` is IDENTITY_WORKLOAD */
    const char *secret_access_key;
    const char *session_token; /* optional */
    const char *service;       /* the signing name, such as "s3" */
    const char *region;        /* required */
};

/* The caller frees `*credentials` after a failure too. */
struct error *aws_new_credentials(const struct aws_config *config, const struct credentials_settings *settings,
                                  struct credentials **credentials);

/* The region in an AWS host name such as db.c1.eu-west-1.rds.amazonaws.com, else AWS_REGION or AWS_DEFAULT_REGION, else
 * NULL. `host` may be NULL. */
const char *aws_find_region(struct pool *pool, const char *host);
