#include "drivers/client/mysql/url.h"

#include <strings.h>

/* The names that MySQL's own client, JDBC, Go, Prisma and Node.js give to the TLS mode. */
static const char *const tls_params[] = {"tls", "ssl-mode", "sslmode", "ssl_mode", "ssl", "useSSL", "sslaccept", NULL};

/* Settings of other clients. The session is always in utf8mb4, and the rest do not affect one connection. */
static const char *const ignored_params[] = {
    "charset",          "characterEncoding", "useUnicode",     "parseTime",       "reconnect",
    "connection_limit", "pool_timeout",      "socket_timeout", "connect_timeout", NULL};

enum tls_request { TLS_DEFAULT, TLS_REQUIRE, TLS_VERIFY, TLS_VERIFY_CA, TLS_NO_VERIFY, TLS_DISABLE, TLS_INVALID };

static enum tls_request parse_tls_request(const char *value)
{
    static const char *const spellings[TLS_INVALID][8] = {
        [TLS_DEFAULT] = {"preferred", "prefer"},
        [TLS_REQUIRE] = {"required", "require"},
        [TLS_VERIFY] = {"verify", "true", "verify-full", "verify_identity", "strict", "{\"rejectUnauthorized\":true}"},
        [TLS_VERIFY_CA] = {"verify-ca", "verify_ca"},
        [TLS_NO_VERIFY] = {"no-verify", "skip-verify", "accept_invalid_certs"},
        [TLS_DISABLE] = {"false", "disable", "disabled"},
    };
    enum tls_request request = TLS_DEFAULT;
    while (request < TLS_INVALID && !url_is_name_among(value, spellings[request]))
        request++;
    return request;
}

static enum mysql_tls_mode choose_tls(const struct connection_config *config, const struct mysql_url *url,
                                      enum tls_request request)
{
    if (request == TLS_DISABLE)
        return MYSQL_TLS_OFF;
    if (request == TLS_NO_VERIFY)
        return MYSQL_TLS_UNVERIFIED;
    if (request == TLS_VERIFY_CA)
        return MYSQL_TLS_VERIFIED_CA;
    if (request == TLS_VERIFY || !url_is_loopback(url->parts.host) || config->ca_file)
        return MYSQL_TLS_VERIFIED;
    if (request == TLS_REQUIRE || config->cert_file)
        return MYSQL_TLS_UNVERIFIED;
    return url->socket ? MYSQL_TLS_OFF : MYSQL_TLS_IF_OFFERED;
}

static const char *read_params(const struct connection_config *config, struct mysql_url *url)
{
    enum tls_request request = TLS_DEFAULT;
    for (const struct url_param *param = url->parts.params; param < url->parts.params + url->parts.param_count;
         param++) {
        if (url_is_name_among(param->name, tls_params))
            request = parse_tls_request(param->value);
        else if (strcmp(param->name, "socket") == 0)
            url->socket = param->value;
        else if (!url_is_name_among(param->name, ignored_params))
            return url_describe_unknown_param(param->name, "tls, ssl-mode, socket and charset");
        if (request == TLS_INVALID)
            return "tls or ssl-mode must be verify, verify-ca, no-verify (or skip-verify) or false";
    }
    url->tls = choose_tls(config, url, request);
    return NULL;
}

const char *mysql_url_parse(struct pool *pool, const struct connection_config *config, struct mysql_url *url)
{
    const char *problem = url_parse(pool, config->url, &url->parts);
    if (problem || (problem = read_params(config, url)))
        return problem;
    if (!url->parts.user || !*url->parts.user)
        return "it names no user";
    if (!url->parts.host || strchr(url->parts.host, ','))
        return "it must name one host";
    if (url->socket && strcmp(url->parts.host, "localhost") != 0)
        return "with socket, its host must be localhost";
    if (url->tls == MYSQL_TLS_VERIFIED_CA && !config->ca_file)
        return "verify-ca needs caFile";
    if (url->tls == MYSQL_TLS_OFF && (config->ca_file || config->cert_file || config->key_file))
        return "it turns TLS off, so caFile, certFile and keyFile have no use";
    if (config->identity != CONNECTION_IDENTITY_WORKLOAD)
        return NULL;
    if (config->password || url->parts.password)
        return "`identity: workload` replaces the password, so it takes none";
    return mysql_url_is_trusted(url) ? NULL : "`identity: workload` sends its token as text, so it needs verified TLS";
}

bool mysql_url_is_trusted(const struct mysql_url *url)
{
    return url->tls >= MYSQL_TLS_VERIFIED_CA || url_is_loopback(url->parts.host);
}

const char *mysql_connection_check_url(const struct connection_config *config)
{
    struct pool pool = {0};
    struct mysql_url url = {0};
    const char *problem = mysql_url_parse(&pool, config, &url);
    pool_free(&pool);
    return problem;
}
