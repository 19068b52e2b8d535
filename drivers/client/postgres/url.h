/* Turns a postgres:// URL and its section's keys into libpq's connection parameters. */
#pragma once

#include "drivers/client/connection_config.h"

/* The input of PQconnectStartParams. A later value replaces an earlier one. A zeroed one is empty. */
struct pg_params {
    struct pool pool;
    const char *names[128];
    const char *values[128];
    size_t count;

    /* From parameters that other clients define. */
    const char *schema; /* NULL if the URL names none */
    bool is_pooled;
};

void pg_params_set(struct pg_params *params, const char *name, const char *value); /* skips a NULL `value` */

/* Falls back to the environment `variable`, which may be NULL. */
const char *pg_params_get(const struct pg_params *params, const char *name, const char *variable);

/* Adds the parameters of `url`, whatever its scheme. Returns what is wrong with it, without quoting it; or NULL. */
const char *pg_params_read_url(struct pg_params *params, const char *url);

/* Sets sslmode and sslrootcert, so that a server off loopback is verified unless the URL says otherwise. With
 * `requires_tls`, the URL cannot select plaintext off loopback. */
struct error *pg_params_choose_tls(struct pg_params *params, const char *section, bool requires_tls);

const char *pg_check_url(const char *url); /* the result of pg_params_read_url */
