/* The parts and the TLS mode of a mysql:// or mariadb:// URL. */
#pragma once

#include "base/url.h"
#include "drivers/client/connection_config.h"

enum mysql_tls_mode {
    MYSQL_TLS_OFF,
    MYSQL_TLS_IF_OFFERED,  /* the default on loopback */
    MYSQL_TLS_UNVERIFIED,  /* with a caFile, the chain is still checked, but not the name */
    MYSQL_TLS_VERIFIED_CA, /* the chain is checked, but not the name */
    MYSQL_TLS_VERIFIED,
};

struct mysql_url {
    struct url parts;
    const char *socket;
    enum mysql_tls_mode tls;
};

const char *mysql_url_parse(struct pool *pool, const struct connection_config *config, struct mysql_url *url);

/* Whether the server is verified or local, so that it may receive a password as text. */
bool mysql_url_is_trusted(const struct mysql_url *url);

/* Returns what is wrong with `config->url`, without quoting it; or NULL. */
const char *mysql_connection_check_url(const struct connection_config *config);
