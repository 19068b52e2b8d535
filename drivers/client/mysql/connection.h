/* A MySQL or MariaDB connection whose waits time out and can be cancelled. Whatever the server's defaults, the session
 * is in UTC and utf8mb4, its SQL mode is strict, backslashes escape in strings, "..." is a string, and the server
 * cannot request a local file. */
#pragma once

#include <mysql.h>

#include "drivers/client/mysql/url.h"

enum mysql_flavor {
    MYSQL_FLAVOR_INNODB, /* MySQL and MariaDB */
    MYSQL_FLAVOR_TIDB,
    MYSQL_FLAVOR_VITESS, /* and PlanetScale */
    MYSQL_FLAVOR_STARROCKS,
};

/* The caller sets the fields before `conn`, zeroes the rest, and calls mysql_connection_open. */
struct mysql_connection {
    const char *section;        /* "source" or "destination", for messages */
    enum error_code error_code; /* the code for its errors */
    int64_t timeout_ms;         /* timeouts.read */
    int64_t row_limit;          /* a larger row is refused before it is read; 0: the library's 1 GiB */
    bool ignores_cancellation;  /* waits do not call cancel_check, for cleanup after a cancellation */
    bool no_read_timeout;       /* waits have no timeout; may change between calls */
    bool is_sql_safe_to_log; /* the statement holds no row values, so errors may quote it; may change between calls */

    MYSQL *conn;
    bool mariadb;
    enum mysql_flavor flavor;
    int64_t utc_offset; /* of the server's time zone, in seconds */
    unsigned code;      /* of the last error, as in <mysqld_error.h> */
    bool busy;          /* a statement may be running, so closing kills it */

    struct connection_config config;
    bool must_check_greeting;  /* TLS is required, and the library would fall back to plaintext */
    char server[320];          /* the server's own HOSTNAME:PORT */
    uint64_t id;               /* CONNECTION_ID() */
    int64_t deadline_ms;       /* on clock_get_ms, for the connection that cancels; else 0 */
    struct error *interrupted; /* the error that ended a wait */
};

/* The strings of `config` must outlive the connection. Call mysql_connection_close after a failure too. */
struct error *mysql_connection_open(struct mysql_connection *db, const struct connection_config *config);

/* Kills a statement that is still running. Close prepared statements after this, when they no longer wait. */
void mysql_connection_close(struct mysql_connection *db);

/* Runs one statement. Unless `result` is NULL, `*result` holds its rows or is NULL; free it with mysql_free_result. */
struct error *mysql_connection_exec(struct mysql_connection *db, const char *sql, MYSQL_RES **result);

/* Runs `sql`, and appends the first cell of its result to `text` if there is one. */
struct error *mysql_connection_query_text(struct mysql_connection *db, const char *sql, struct buf *text);

/* Any other library call that may wait goes between these two. `failed` is what the call returned, and `stmt` is NULL
 * unless it was one of mysql_stmt_*. */
void mysql_connection_begin_call(struct mysql_connection *db);
struct error *mysql_connection_end_call(struct mysql_connection *db, MYSQL_STMT *stmt, bool failed);

void mysql_quote_identifier(struct buf *sql, const char *name); /* quoted */
void mysql_quote_literal(struct buf *sql, struct span text);    /* quoted and escaped */
