#include "drivers/client/postgres/url.h"

#include <libpq-fe.h>
#include <openssl/x509.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/url.h"

#define SYSTEM_ROOTS "/etc/ssl/certs/ca-certificates.crt"

/* Providers print these for the connection pools of Prisma and node-postgres. They do not affect one connection. */
static const char *const ignored_params[] = {
    "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", "supa", "uselibpqcompat", NULL};

void pg_params_set(struct pg_params *params, const char *name, const char *value)
{
    if (value && params->count + 1 < COUNT(params->names)) {
        params->names[params->count] = pool_copy_string(&params->pool, name);
        params->values[params->count++] = pool_copy_string(&params->pool, value);
    }
}

const char *pg_params_get(const struct pg_params *params, const char *name, const char *variable)
{
    for (size_t i = params->count; i--;) {
        if (strcmp(params->names[i], name) == 0)
            return params->values[i];
    }
    return variable ? getenv(variable) : NULL;
}

/* Returns false if libpq cannot parse `url`. */
static bool add_libpq_params(struct pg_params *params, const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool is_valid = options != NULL;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        pg_params_set(params, option->keyword, option->val);
    PQconninfoFree(options);
    return is_valid;
}

/* `text` is NAME=VALUE, percent-encoded. */
static const char *read_param(struct pg_params *params, const char *text)
{
    struct url_param param;
    url_read_param(&params->pool, text, &param);
    if (url_is_name_among(param.name, (const char *const[]){"schema", "currentSchema", NULL}))
        params->schema = param.value;
    else if (strcmp(param.name, "pgbouncer") == 0)
        params->is_pooled = strcmp(param.value, "true") == 0;
    else if (!url_is_name_among(param.name, ignored_params) &&
             !add_libpq_params(params, pool_printf(&params->pool, "postgresql://?%s", text)))
        return url_describe_unknown_param(param.name, "libpq's parameters, percent-encoded, and schema and pgbouncer");
    return NULL;
}

static const char *check_address(const struct pg_params *params)
{
    const char *host = pg_params_get(params, "host", NULL);
    const char *port = pg_params_get(params, "port", NULL);
    if ((host && *host != '@' && strchr(host, '@')) || (port && strchr(port, '@')))
        return "it has more than one @: put the password in `password`, or percent-encode it";
    if (port && port[strspn(port, "0123456789,")])
        return "its port is not a number; a password in it must be percent-encoded";
    return NULL;
}

const char *pg_params_read_url(struct pg_params *params, const char *url)
{
    const char *authority = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    /* As in libpq, a ? before the first @ and the first / is part of the password. */
    const char *host = authority + strcspn(authority, "@/");
    const char *query = strchrnul(*host == '@' ? host : authority, '?');
    if (!add_libpq_params(params, pool_printf(&params->pool, "postgresql://%.*s", (int)(query - authority), authority)))
        return "it has a bad %-escape or IPv6 address";
    const char *problem = check_address(params);
    for (size_t len = 0; !problem && *query; query += len) {
        len = strcspn(++query, "&");
        problem = len ? read_param(params, pool_copy(&params->pool, query, len)) : NULL;
    }
    return problem ? problem : check_address(params);
}

const char *pg_check_url(const char *url)
{
    struct pg_params params = {0};
    const char *problem = pg_params_read_url(&params, url);
    pool_free(&params.pool);
    return problem;
}

static bool is_loopback(struct pg_params *params)
{
    const char *hosts = pg_params_get(params, "hostaddr", "PGHOSTADDR");
    bool are_all_loopback = !pg_params_get(params, "service", "PGSERVICE");
    hosts = hosts ? hosts : pg_params_get(params, "host", "PGHOST");
    for (; hosts && *hosts; hosts += *hosts == ',') {
        size_t len = strcspn(hosts, ",");
        are_all_loopback &= url_is_loopback(pool_copy(&params->pool, hosts, len));
        hosts += len;
    }
    return are_all_loopback;
}

struct error *pg_params_choose_tls(struct pg_params *params, const char *section, bool requires_tls)
{
    bool is_local = is_loopback(params);
    const char *mode = pg_params_get(params, "sslmode", NULL);
    if (!mode)
        mode = is_local && !pg_params_get(params, "sslrootcert", NULL) ? "prefer" : "verify-full";
    bool falls_back = strcmp(mode, "prefer") == 0 || strcmp(mode, "allow") == 0;
    if (!is_local && (falls_back || (requires_tls && strcmp(mode, "disable") == 0)))
        return error_new(ERROR_MODEL, RETRY_NEVER,
                         requires_tls ? "remove sslmode; for a private CA, set caFile"
                                      : "remove sslmode for verified TLS, or ask for plaintext with sslmode=disable",
                         "%s.url has sslmode=%s, which is not safe off loopback", section, mode);
    /* libpq's `require` sends the password to any server that offers TLS, so here that mode is called no-verify. */
    if (strcmp(mode, "no-verify") == 0)
        mode = "require";
    else if (strcmp(mode, "require") == 0 && !is_local)
        mode = "verify-full";
    pg_params_set(params, "sslmode", mode);
    const char *roots = pg_params_get(params, "sslrootcert", "PGSSLROOTCERT");
    const char *system_roots = getenv(X509_get_default_cert_file_env());
    if (strncmp(mode, "verify", strlen("verify")) == 0 && (!roots || strcmp(roots, "system") == 0))
        pg_params_set(params, "sslrootcert", system_roots ? system_roots : SYSTEM_ROOTS);
    return NULL;
}
