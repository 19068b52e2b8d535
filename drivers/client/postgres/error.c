#include "drivers/client/postgres/error.h"

#include <ctype.h>
#include <stdio.h>

#include "base/cancel.h"
#include "drivers/client/hint.h"

#define OR_WEAKER_MODE \
    "sslmode=require verifies both the CA and the name, sslmode=verify-ca only the CA, and sslmode=no-verify neither"
#define OR_PLAINTEXT "or ask for plaintext with sslmode=disable in @.url"

struct cause {
    const char *pattern; /* the start of a SQLSTATE, or words of a failed connection's message */
    enum retry retry;
    bool auth;
    const char *hint; /* @ stands for the section */
};

static const struct cause connect_causes[] = {
    {"pg_hba.conf", RETRY_NEVER, true, "allow this user, database and address in the server's pg_hba.conf"},
    {" 28P01: ", RETRY_NEVER, true, "check the user in @.url, and @.password"},
    {" 28000: ", RETRY_NEVER, true, "check the user in @.url, and that it may log in"},
    {"authentication failed", RETRY_NEVER, true, "check the user in @.url, and @.password"},
    {"no such user", RETRY_NEVER, true, "check the user in @.url"},
    {"no password supplied", RETRY_NEVER, true,
     "set @.password, as in ${secret:db-password}, and check that it is not empty"},
    {" 42501: ", RETRY_NEVER, true, "GRANT CONNECT on the database to this user"},
    {" 3D000: ", RETRY_NEVER, false, "check the database's name in @.url"},
    {"no such database", RETRY_NEVER, false, "check the database's name in @.url"},
    {"does not support SSL", RETRY_NEVER, false, "turn on TLS on the server, " OR_PLAINTEXT},
    {"does not match host name", RETRY_NEVER, false,
     "use a host name in @.url that the server's certificate lists; " OR_WEAKER_MODE},
    {"certificate verify failed", RETRY_NEVER, false,
     "set @.caFile to the CA that signed the server's certificate; " OR_WEAKER_MODE},
    {"private key file", RETRY_NEVER, false,
     "check @.keyFile; libpq requires it closed to others (mode 0600, or root's 0640)"},
    {"certificate", RETRY_NEVER, false, "check that @.caFile, @.certFile and @.keyFile are the right PEM files"},
    {"invalid ", RETRY_NEVER, false, "check the parameters in @.url"},
    {"authentication method 13", RETRY_NEVER, true,
     "libpq cannot use a password that Redshift stores as SHA-256: set it again in the ordinary way"},
    {"unsupported startup parameter", RETRY_NEVER, false, "remove that parameter from @.url"},
    {"", RETRY_LATER, false, "check the host and port in @.url, and that the server is up and reachable from here"},
};

static const struct cause statement_causes[] = {
    {"42501", RETRY_NEVER, true,
     "GRANT that to the user in @.url; reading takes USAGE on the schema and SELECT on the table"},
    {"42P01", RETRY_NEVER, false, "check the table's name, its schema (write SCHEMA.TABLE) and the database in @.url"},
    {"42703", RETRY_NEVER, false,
     "check the column's name: one with capitals needs \"double quotes\", and text takes 'single' ones"},
    {"25006", RETRY_NEVER, false, "a source is only ever read, and a @ that is written must not be a replica"},
    {"22", RETRY_NEVER, false, "a value does not fit a cast or a column; run the statement by hand to see which"},
    {"23", RETRY_NEVER, false, "a row breaks that constraint: fix the rows or the constraint"},
    {"53", RETRY_LATER, false, "the @ database is low on disk, memory or connections"},
    {"57014", RETRY_LATER, false,
     "the statement was cancelled: check timeouts.run and the account's statement_timeout"},
    {"08", RETRY_LATER, false, NULL},
    {"25P03", RETRY_LATER, false, NULL},
    {"40", RETRY_LATER, false, NULL},
    {"55P03", RETRY_LATER, false, NULL},
    {"55006", RETRY_LATER, false, NULL},
    {"57", RETRY_LATER, false, NULL},
    {"58", RETRY_LATER, false, NULL},
    {"72", RETRY_LATER, false, NULL},
    {"", RETRY_NEVER, false, "run the statement by hand, as the user in @.url, and fix it"},
};

static const struct cause transient_cause = {"", RETRY_LATER, false,
                                             "try again; if it persists, look at the @ database's log"};

static struct error *new_error_from_cause(const struct pg_connection *pg, const struct cause *cause, const char *hint,
                                          struct buf *message)
{
    struct error *err =
        error_new(cause->auth ? ERROR_AUTH : pg->error_code, cause->retry, hint, "%s", buf_get_string(message));
    if (!hint)
        err = client_set_hint(err, cause->hint ? cause->hint : transient_cause.hint, pg->section);
    buf_free(message);
    return err;
}

/* libpq's message has several lines, includes advice, and repeats the failure for an attempt without TLS. */
static void add_first_lines(struct buf *out, const char *text)
{
    for (bool first = true; *text; text += *text == '\n') {
        size_t len = strcspn(text, "\n");
        if (!isspace((unsigned char)*text) && !memmem(out->data, out->len, text, len) &&
            strncmp(text, "LOCATION:", strlen("LOCATION:")) != 0) {
            buf_printf(out, "%s%.*s", first ? "" : "; ", (int)len, text);
            first = false;
        }
        text += len;
    }
}

struct error *pg_new_connect_error(struct pg_connection *pg)
{
    const char *text = PQerrorMessage(pg->conn);
    const struct cause *cause = connect_causes;
    while (!strstr(text, cause->pattern))
        cause++;
    struct buf message = {0};
    buf_printf(&message, "cannot connect to the %s database: ", pg->section);
    add_first_lines(&message, text);
    return new_error_from_cause(pg, cause, NULL, &message);
}

static bool is_among(const char *state, const char *const *starts)
{
    while (*starts && strncmp(state, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts != NULL;
}

/* Only the listed SQLSTATE classes are known to quote no row value. In a user's query a value may be used as a name, as
 * in a cast to regclass. Other messages are cut at the first quote, colon or digit. A RAISE's text is omitted. */
static void add_without_values(struct buf *out, const struct pg_connection *pg, const PGresult *result,
                               bool while_parsing)
{
    static const char *const safe[] = {"08", "23", "25", "28", "40", "42501", "53", "55", "57", "58", NULL};
    static const char *const naming[] = {"0A", "3D", "3F", "42", NULL};
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
    size_t len = strcspn(text, "\"':0123456789");
    if (pg->sqlstate[0] == 'P' || (function && strcmp(function, "exec_stmt_raise") == 0))
        len = 0;
    else if (while_parsing || is_among(pg->sqlstate, safe) || (!pg->is_user_query && is_among(pg->sqlstate, naming)))
        len = strlen(text);
    else if (strncmp(text, "invalid byte sequence", strlen("invalid byte sequence")) == 0)
        len = strcspn(text, ":");
    buf_append(out, text, len);
    if (text[len])
        buf_append_text(out, len && text[len - 1] != ' ' ? " ..." : "...");
}

/* The context reads: COPY TABLE, line N, column NAME, and in the text format : "VALUE" */
static void find_copy_column(struct pg_connection *pg, const char *context)
{
    const char *name = context ? strstr(context, "COPY ") : NULL;
    name = name ? strstr(name, ", column ") : NULL;
    name = name ? name + strlen(", column ") : "";
    const char *end = strstr(name, ": \"");
    (void)snprintf(pg->copy_column, sizeof(pg->copy_column), "%.*s", end ? (int)(end - name) : (int)strcspn(name, "\n"),
                   name);
}

static bool error_mentions(const PGresult *result, const char *text)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    return (message && strstr(message, text)) || (detail && strstr(detail, text));
}

static const struct cause *find_statement_cause(const PGresult *result, const char *state)
{
    static const struct cause row_security = {"42501", RETRY_NEVER, true,
                                              "the policy may hide rows: give the user BYPASSRLS, or set "
                                              "source.rowSecurity: true to sync only the visible rows"};
    if (strcmp(state, row_security.pattern) == 0 && error_mentions(result, "would be affected by row-level security"))
        return &row_security;
    const struct cause *cause = statement_causes;
    while (strncmp(state, cause->pattern, strlen(cause->pattern)) != 0)
        cause++;
    return cause;
}

struct error *pg_new_error(struct pg_connection *pg, const PGresult *result)
{
    const char *state = result ? PQresultErrorField(result, PG_DIAG_SQLSTATE) : NULL;
    const char *text = result ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;
    struct buf message = {0};
    (void)snprintf(pg->sqlstate, sizeof(pg->sqlstate), "%s", state ? state : "");
    pg->was_read_only = error_mentions(result, "transaction is read-only");
    find_copy_column(pg, result ? PQresultErrorField(result, PG_DIAG_CONTEXT) : NULL);
    if (!state || !text) {
        buf_printf(&message, "lost the connection to the %s database: ", pg->section);
        add_first_lines(&message, PQerrorMessage(pg->conn));
        return new_error_from_cause(pg, &transient_cause, NULL, &message);
    }
    /* The server's timeout may fire just before the deadline that it was derived from. */
    struct error *cancellation = strcmp(state, "57014") == 0 && !pg->ignores_cancellation ? cancel_check() : NULL;
    if (cancellation)
        return cancellation;
    /* Redshift reports a snapshot conflict with only a number as its message. */
    if (strcmp(text, "1018") == 0 || strcmp(text, "1023") == 0) {
        buf_printf(&message, "the %s database said: a concurrent transaction changed or replaced a table (error %s)",
                   pg->section, text);
        return new_error_from_cause(pg, &transient_cause, NULL, &message);
    }
    const struct cause *cause = find_statement_cause(result, state);
    bool while_parsing = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION) != NULL;
    buf_printf(&message, "the %s database said: ", pg->section);
    add_without_values(&message, pg, result, while_parsing);
    buf_printf(&message, " (SQLSTATE %s)", state);
    return new_error_from_cause(pg, cause, while_parsing ? PQresultErrorField(result, PG_DIAG_MESSAGE_HINT) : NULL,
                                &message);
}
