#include "drivers/client/clickhouse/error.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/http.h"
#include "base/secret.h"
#include "base/text.h"
#include "drivers/client/hint.h"

#define MARKER "__exception__\r\n"
#define QUOTED_MAX 400

enum quoting {
    QUOTE_NEVER,     /* the text may hold values */
    QUOTE_STATEMENT, /* it may hold parts of the statement */
    QUOTE_ALWAYS,
};

struct cause {
    const char *names; /* of its error codes, each between spaces */
    bool is_auth;
    enum retry retry;
    enum quoting quoting;
    const char *hint; /* @ stands for the section */
};

static const struct cause causes[] = {
    {" AUTHENTICATION_FAILED UNKNOWN_USER WRONG_PASSWORD REQUIRED_PASSWORD IP_ADDRESS_NOT_ALLOWED ", true, RETRY_NEVER,
     QUOTE_ALWAYS, "check the user in @.url and @.password, and the hosts it may log in from"},
    {" ACCESS_DENIED DATABASE_ACCESS_DENIED ", true, RETRY_NEVER, QUOTE_ALWAYS,
     "GRANT that privilege to the user in @.url"},
    {" UNKNOWN_DATABASE ", false, RETRY_NEVER, QUOTE_STATEMENT,
     "check the database's name, in the query and at the end of @.url"},
    {" READONLY SETTING_CONSTRAINT_VIOLATION ", false, RETRY_NEVER, QUOTE_ALWAYS,
     "a source is only ever read; SETTINGS and table functions need readonly=2 in the user's profile, and a "
     "destination readonly=0"},
    {" SYNTAX_ERROR UNKNOWN_TABLE UNKNOWN_IDENTIFIER UNKNOWN_FUNCTION UNKNOWN_SETTING UNKNOWN_TYPE NOT_AN_AGGREGATE "
     "ILLEGAL_AGGREGATION ILLEGAL_TYPE_OF_ARGUMENT NUMBER_OF_ARGUMENTS_DOESNT_MATCH NO_COMMON_TYPE "
     "AMBIGUOUS_IDENTIFIER "
     "AMBIGUOUS_COLUMN_NAME MULTIPLE_EXPRESSIONS_FOR_ALIAS ILLEGAL_FINAL UNKNOWN_QUERY_PARAMETER ",
     false, RETRY_NEVER, QUOTE_STATEMENT, "fix the query; it takes no FORMAT clause"},
    {" TOO_MANY_ROWS TOO_MANY_BYTES TOO_MANY_ROWS_OR_BYTES SET_SIZE_LIMIT_EXCEEDED TOO_SLOW ", false, RETRY_NEVER,
     QUOTE_ALWAYS, "raise that limit in the user's profile, or read less"},
    {" TIMEOUT_EXCEEDED QUERY_WAS_CANCELLED ", false, RETRY_LATER, QUOTE_ALWAYS,
     "the query was cancelled: check the user's max_execution_time, and what kills long queries on the server"},
    {" MEMORY_LIMIT_EXCEEDED TOO_MANY_SIMULTANEOUS_QUERIES QUOTA_EXCEEDED SERVER_OVERLOADED NOT_ENOUGH_SPACE "
     "CANNOT_SCHEDULE_TASK CANNOT_ALLOCATE_MEMORY NO_FREE_CONNECTION ",
     false, RETRY_LATER, QUOTE_NEVER, "the server or the user's quota is low on memory, disk or query slots"},
    {" SOCKET_TIMEOUT NETWORK_ERROR ALL_CONNECTION_TRIES_FAILED ATTEMPT_TO_READ_AFTER_EOF KEEPER_EXCEPTION S3_ERROR "
     "AZURE_BLOB_STORAGE_ERROR TABLE_IS_READ_ONLY TABLE_IS_DROPPED ALL_REPLICAS_ARE_STALE DEADLOCK_AVOIDED ABORTED "
     "DNS_ERROR POCO_EXCEPTION ",
     false, RETRY_LATER, QUOTE_NEVER, "try again; if it persists, look at the server's log"},
    {NULL, false, RETRY_NEVER, QUOTE_NEVER, "run the query by hand, as the user in @.url, and fix it"},
};

static struct span find_last(struct span text, const char *part)
{
    size_t len = strlen(part);
    for (size_t end = text.len; end >= len; end--) {
        if (memcmp(text.data + end - len, part, len) == 0)
            return (struct span){text.data + end - len, text.len - end + len};
    }
    return (struct span){0};
}

static struct span find_first(struct span text, const char *part)
{
    const char *at = text.len ? memmem(text.data, text.len, part, strlen(part)) : NULL;
    return (struct span){at, at ? text.len - (size_t)(at - text.data) : 0};
}

/* Rows may contain the same text, so without a tag it counts only as the last line of the response. */
static struct span find_untagged_exception(struct span tail)
{
    struct span version = find_last(tail, "(version ");
    if (!version.data || memchr(version.data, '\n', version.len) != tail.data + tail.len - 1)
        return (struct span){0};
    struct span marked = find_last(tail, MARKER);
    return marked.data ? marked : find_last(tail, "Code: ");
}

struct span ch_find_exception(struct span tail, const char *tag)
{
    if (!tag)
        return find_untagged_exception(tail);
    char *opening = mem_printf(MARKER "%s\r\n", tag);
    struct span found = find_last(tail, opening);
    free(opening);
    return found;
}

/* The server ends each message with its code's name in parentheses, and then its version. */
struct span ch_get_error_name(struct span text)
{
    struct span found = {"", 0};
    for (size_t open = 0; open < text.len; open++) {
        size_t end = open + 1;
        while (
            text.data[open] == '(' && end < text.len &&
            (isupper((unsigned char)text.data[end]) || isdigit((unsigned char)text.data[end]) || text.data[end] == '_'))
            end++;
        if (end > open + 1 && end < text.len && text.data[end] == ')')
            found = (struct span){text.data + open + 1, end - open - 1};
    }
    return found;
}

static const struct cause *find_cause(struct span name)
{
    char *spaced = mem_printf(" %.*s ", (int)name.len, name.data);
    const struct cause *cause = causes;
    while (cause->names && !strstr(cause->names, spaced))
        cause++;
    free(spaced);
    return cause;
}

static void add_quoted(struct buf *out, struct span text, struct span name)
{
    struct span own = find_first(text, "Exception: ");
    const char *start = own.data && own.data < name.data ? own.data + strlen("Exception: ") : text.data;
    char *scrubbed = secret_scrub((struct span){start, (size_t)(name.data - 1 - start)});
    size_t len = strlen(scrubbed);
    text_escape_unprintable(out, (struct span){scrubbed, MIN(len, QUOTED_MAX)});
    buf_append_text(out, len > QUOTED_MAX ? "... (" : "(");
    free(scrubbed);
}

/* For a response that holds no exception, such as a proxy's. */
static struct error *new_status_error(const struct ch_failure *failure)
{
    long status = failure->status;
    bool is_auth = status == 401 || status == 403;
    struct error *err = error_new(is_auth ? ERROR_AUTH : failure->error_code,
                                  status == 200 || http_is_transient(status) ? RETRY_LATER : RETRY_NEVER, NULL,
                                  "the %s failed with HTTP status %ld", failure->section, status);
    return client_set_hint(
        err,
        is_auth ? causes[0].hint
                : "check that @.url names ClickHouse's HTTP port (8443, or 8123 with tls=false), and any "
                  "proxy in front of it",
        failure->section);
}

struct error *ch_new_error(const struct ch_failure *failure)
{
    /* The server's timeout may fire just before the deadline that it was derived from. */
    struct error *err = cancel_check();
    if (err)
        return err;
    struct span text = find_first(failure->text, "Code: ");
    struct span name = ch_get_error_name(text);
    if (!name.len)
        return new_status_error(failure);
    const struct cause *cause = find_cause(name);
    bool quoted = cause->quoting == QUOTE_ALWAYS || (cause->quoting == QUOTE_STATEMENT && failure->is_sql_safe_to_log);
    struct buf message = {0};
    if (quoted)
        add_quoted(&message, text, name);
    err = error_new(cause->is_auth ? ERROR_AUTH : failure->error_code, cause->retry, NULL, "%s%s%.*s%s",
                    quoted ? "ClickHouse said: " : "ClickHouse failed with ", buf_get_string(&message), (int)name.len,
                    name.data, quoted ? ")" : "");
    message.len = 0;
    buf_append_text(&message, cause->hint);
    if (!quoted)
        buf_printf(&message, ". The full text may hold row values: it is in system.query_log, under query_id %s",
                   failure->query_id);
    err = client_set_hint(err, buf_get_string(&message), failure->section);
    buf_free(&message);
    return err;
}
