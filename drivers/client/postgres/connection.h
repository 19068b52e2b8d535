/* A non-blocking libpq connection whose waits time out and can be cancelled. */
#pragma once

#include <libpq-fe.h>

#include "drivers/client/postgres/url.h"

/* The caller sets the fields before `conn`, zeroes the rest, and calls pg_connect. */
struct pg_connection {
    const char *section;        /* "source", "destination" or "state", for messages */
    enum error_code error_code; /* the code for its errors */
    const char *application;    /* application_name, unless the URL has one */
    int64_t timeout_ms;         /* timeouts.read */
    bool requires_tls;          /* off loopback, refuse sslmode=disable */
    bool sets_search_path;      /* the caller applies `schema` in each transaction, which also works behind a pooler */
    const char *default_port;   /* NULL for libpq's own */
    bool ignores_cancellation;  /* waits do not call cancel_check, for cleanup after a cancellation */
    bool no_read_timeout;       /* waits have no timeout; may change between calls */
    bool is_user_query;         /* errors may quote a row value anywhere; may change between calls */

    PGconn *conn;
    char schema[64];      /* from the URL; empty if it names none */
    bool was_read_only;   /* the last error was Redshift's "transaction is read-only" */
    bool timed_out;       /* a cancel request would time out too */
    char sqlstate[6];     /* of the last error */
    char copy_column[64]; /* the column of the last COPY FROM error, if the server named one */
};

/* Whatever the URL's scheme, it is read as postgresql://. */
struct error *pg_connect(struct pg_connection *pg, const struct connection_config *config);
void pg_close(struct pg_connection *pg); /* cancels a statement that is still running */

/* Runs one or more statements. Unless `result` is NULL, `*result` is the last result or the one that starts a COPY;
 * free it with PQclear. */
struct error *pg_exec(struct pg_connection *pg, const char *sql, PGresult **result);

/* As pg_exec, after a PQsend call that returned `sent`. */
struct error *pg_finish(struct pg_connection *pg, int sent, PGresult **result);

/* After a PQsend call that returned `sent`, waits until the output buffer is empty. */
struct error *pg_flush(struct pg_connection *pg, int sent);

/* Returns one result, for single-row mode; `*result` is NULL after the last. A failed result becomes the error. */
struct error *pg_next_result(struct pg_connection *pg, PGresult **result);

/* Returns the next message of a COPY TO, to be freed with PQfreemem; `*data` is NULL after the statement has
 * succeeded. */
struct error *pg_copy_read(struct pg_connection *pg, char **data, size_t *len);

/* Buffers many TLS records for each read of the socket, for a large result. Call it between statements. */
void pg_read_ahead(struct pg_connection *pg);

/* Waits until one of several connections has more for PQgetCopyData or PQisBusy. */
#define PG_WAITERS_MAX 8
struct error *pg_receive_any(struct pg_connection *const *pgs, size_t count);

struct error *pg_copy_write(struct pg_connection *pg, struct span data);
struct error *pg_copy_end(struct pg_connection *pg);
