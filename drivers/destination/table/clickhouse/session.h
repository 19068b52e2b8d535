/* Formats and runs ClickHouse statements. */
#pragma once

#include "drivers/client/clickhouse/client.h"
#include "drivers/destination/table/loader.h"

/* Errors are sticky: after the first, later calls do nothing. Returned text is allocated from `pool`. */
struct ch_session {
    const struct table_context *context;
    struct ch_client client;
    bool is_open;
    const char *database;    /* of the target, as an expression */
    struct buf *planned_ddl; /* if set, ch_session_run_ddl appends its statement here and runs nothing */
    struct error *err;
    struct pool pool;
};

void ch_session_open(struct ch_session *session);
struct error *ch_session_end(struct ch_session *session);            /* disconnects, and returns the error */
void ch_session_fail(struct ch_session *session, struct error *err); /* NULL is ignored */
struct error *ch_session_take_error(struct ch_session *session);

#define ch_session_printf(session, ...) pool_printf(&(session)->pool, __VA_ARGS__)
const char *ch_session_quote(struct ch_session *session, const char *text, char quote) NEVER_NULL;
const char *ch_session_quote_table(struct ch_session *session, const char *name) NEVER_NULL; /* beside the target */
const char *ch_session_format_columns(struct ch_session *session, struct field_list fields) NEVER_NULL;

/* These have no timeout, since they may process every row. */
void ch_session_run(struct ch_session *session, const char *format, ...) PRINTF(2, 3);
void ch_session_run_ddl(struct ch_session *session, const char *format, ...) PRINTF(2, 3);

/* Runs `statement` with `value` as its parameter {value:String}, which keeps `value` out of errors and logs. */
void ch_session_run_with_value(struct ch_session *session, const char *statement, const char *value);

/* Returns the cells of the result as text, row by row. The item after the last is "". */
struct names ch_session_query(struct ch_session *session, const char *format, ...) PRINTF(2, 3);
int64_t ch_session_query_int(struct ch_session *session, const char *format, ...)
    PRINTF(2, 3); /* the first cell, or 0 */

/* Runs `client->sql`, which starts with `statement`, the text for errors. It may be called on another thread. */
struct error *ch_execute_write(struct ch_client *client, const char *statement);
