#include "drivers/client/postgres/connection.h"

#include <ctype.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/text.h"
#include "drivers/auth/aws_iam_login.h"
#include "drivers/client/postgres/error.h"

#define DEFAULT_PORT 5432
#define BATCHING_DELAY_NS 500000
#define READ_AHEAD_BYTES (256 << 10)

static struct error *set_iam_password(const struct pg_connection *pg, const struct connection_config *config,
                                      struct pg_params *params)
{
    const char *port = pg_params_get(params, "port", "PGPORT");
    const struct aws_iam_login login = {.host = pg_params_get(params, "host", NULL),
                                        .port = port ? (int)strtol(port, NULL, 10) : DEFAULT_PORT,
                                        .user = pg_params_get(params, "user", NULL),
                                        .region = config->region,
                                        .error_code = pg->error_code,
                                        .timeout_ms = pg->timeout_ms};
    if (!login.user || !login.host || strchr(login.host, ',') || pg_params_get(params, "password", NULL))
        return error_new(ERROR_MODEL, RETRY_NEVER, "write postgres://USER@HOST:PORT/DATABASE, and remove the password",
                         "%s.identity needs a URL with a user and one host, and no password", pg->section);
    struct buf password = {0};
    struct error *err = aws_get_rds_password(&login, &password);
    pg_params_set(params, "password", buf_get_string(&password));
    buf_free(&password);
    return err;
}

/* A pooler may refuse startup options, so with one the usual default schema is not sent. */
static void set_search_path(struct pg_connection *pg, struct pg_params *params)
{
    (void)snprintf(pg->schema, sizeof(pg->schema), "%s", params->schema ? params->schema : "");
    if (!*pg->schema || pg->sets_search_path || (params->is_pooled && strcmp(pg->schema, "public") == 0))
        return;
    const char *others = pg_params_get(params, "options", "PGOPTIONS");
    struct buf name = {0}, options = {0};
    text_quote(&name, span_from_string(pg->schema), '"');
    buf_printf(&options, "%s -c search_path=", others ? others : "");
    for (size_t i = 0; i < name.len; i++)
        buf_printf(&options, isspace((unsigned char)name.data[i]) || name.data[i] == '\\' ? "\\%c" : "%c",
                   name.data[i]);
    pg_params_set(params, "options", buf_get_string(&options));
    buf_free(&name);
    buf_free(&options);
}

static struct error *build_params(struct pg_connection *pg, const struct connection_config *config,
                                  struct pg_params *params)
{
    /* A busy server sends nothing, so only TCP keepalives distinguish it from a dead one. */
    const char *probe_seconds = pool_printf(&params->pool, "%d", (int)MAX(1, pg->timeout_ms / 4000));
    pg_params_set(params, "keepalives_idle", probe_seconds);
    pg_params_set(params, "keepalives_interval", probe_seconds);
    pg_params_set(params, "keepalives_count", "3");
    /* Keepalives pause while sent data is unacknowledged. A destination may be slow to read, so it gets no limit. */
    if (pg->error_code == ERROR_SOURCE)
        pg_params_set(params, "tcp_user_timeout",
                      pool_printf(&params->pool, "%d", (int)MIN(pg->timeout_ms, INT32_MAX)));
    pg_params_set(params, "gssencmode", "disable");
    pg_params_set(params, "port", pg->default_port);
    pg_params_set(params, "application_name", pg->application);
    const char *problem = pg_params_read_url(params, config->url);
    if (problem)
        return error_new(ERROR_MODEL, RETRY_NEVER, "write postgres://USER@HOST:PORT/DATABASE", "%s.url is wrong: %s",
                         pg->section, problem);
    pg_params_set(params, "client_encoding", "UTF8");
    pg_params_set(params, "password", config->password);
    pg_params_set(params, "sslrootcert", config->ca_file);
    pg_params_set(params, "sslcert", config->cert_file);
    pg_params_set(params, "sslkey", config->key_file);
    set_search_path(pg, params);
    struct error *err = pg_params_choose_tls(params, pg->section, pg->requires_tls);
    return err || config->identity != CONNECTION_IDENTITY_WORKLOAD ? err : set_iam_password(pg, config, params);
}

/* OpenSSL may have buffered bytes that libpq has not consumed. */
static bool has_pending(const struct pg_connection *pg)
{
    const SSL *tls = PQsslStruct(pg->conn, "OpenSSL");
    return tls && (SSL_pending(tls) > 0 || BIO_pending(SSL_get_rbio(tls)) > 0);
}

/* Waits for any of `sockets`, with the timeout and cancellation settings of `pg`. */
static struct error *wait_for_any(struct pg_connection *pg, struct pollfd *sockets, size_t count, int64_t since_ms,
                                  bool no_timeout)
{
    for (;;) {
        struct error *err = pg->ignores_cancellation ? NULL : cancel_check();
        if (err || poll(sockets, count, CANCEL_POLL_MS) > 0)
            return err;
        if (!no_timeout && clock_get_ms() - since_ms >= pg->timeout_ms) {
            pg->timed_out = true;
            return error_set_hint(error_new(ERROR_TIMEOUT, RETRY_LATER, NULL,
                                            "the %s database did not answer within timeouts.read", pg->section),
                                  "check the host and port in %s.url and that nothing holds a lock there, or raise "
                                  "timeouts.read",
                                  pg->section);
        }
    }
}

static struct error *wait_for_socket(struct pg_connection *pg, short events, int64_t since_ms, bool no_timeout)
{
    struct pollfd socket = {.fd = PQsocket(pg->conn), .events = events};
    return socket.fd < 0 ? pg_new_error(pg, NULL) : wait_for_any(pg, &socket, 1, since_ms, no_timeout);
}

/* A NOTICE may quote a row. */
static void discard_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

struct error *pg_connect(struct pg_connection *pg, const struct connection_config *config)
{
    struct pg_params params = {0};
    struct error *err = build_params(pg, config, &params);
    pg->timed_out = false;
    if (!err)
        pg->conn = PQconnectStartParams(params.names, params.values, 0);
    pool_free(&params.pool);
    if (err)
        return err;
    PQsetNoticeProcessor(pg->conn, discard_notice, NULL);
    PQsetErrorVerbosity(pg->conn, PQERRORS_VERBOSE); /* the only way to a failed login's SQLSTATE */
    int64_t since_ms = clock_get_ms();
    PostgresPollingStatusType step =
        PQstatus(pg->conn) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (step != PGRES_POLLING_OK && step != PGRES_POLLING_FAILED) {
        if ((err = wait_for_socket(pg, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, since_ms, false)))
            return err;
        step = PQconnectPoll(pg->conn);
    }
    if (step == PGRES_POLLING_FAILED || PQsetnonblocking(pg->conn, 1) != 0)
        return pg_new_connect_error(pg);
    PQsetErrorVerbosity(pg->conn, PQERRORS_TERSE);
    return NULL;
}

static void *send_cancel(void *request)
{
    char failure[256];
    PQcancel(request, failure, sizeof(failure));
    PQfreeCancel(request);
    return NULL;
}

/* PQcancel has no timeout, so it runs in a thread that can be detached. */
static void cancel_statement(struct pg_connection *pg)
{
    PGcancel *request = PQgetCancel(pg->conn);
    pthread_t thread;
    if (!request || pthread_create(&thread, NULL, send_cancel, request) != 0) {
        PQfreeCancel(request);
        return;
    }
    struct timestamp end =
        timestamp_from_ticks(clock_get_wall_ms() + (pg->timed_out ? CANCEL_POLL_MS : CANCEL_CLEANUP_MS), 1000);
    if (pthread_timedjoin_np(thread, NULL, &(struct timespec){end.seconds, end.nanos}) != 0)
        pthread_detach(thread);
}

void pg_close(struct pg_connection *pg)
{
    if (PQtransactionStatus(pg->conn) == PQTRANS_ACTIVE)
        cancel_statement(pg);
    PQfinish(pg->conn);
    pg->conn = NULL;
}

static struct error *receive_input(struct pg_connection *pg, short also)
{
    struct error *err =
        has_pending(pg) ? NULL : wait_for_socket(pg, (short)(POLLIN | also), clock_get_ms(), pg->no_read_timeout);
    if (!err && !PQconsumeInput(pg->conn))
        err = pg_new_error(pg, NULL);
    return err;
}

/* SSL_set_read_ahead is slower: it moves its whole buffer for every record. */
void pg_read_ahead(struct pg_connection *pg)
{
    SSL *tls = PQsslStruct(pg->conn, "OpenSSL");
    BIO *buffer = tls && BIO_method_type(SSL_get_rbio(tls)) != BIO_TYPE_BUFFER ? BIO_new(BIO_f_buffer()) : NULL;
    if (buffer && BIO_set_read_buffer_size(buffer, READ_AHEAD_BYTES) == 1 && BIO_up_ref(SSL_get_rbio(tls)))
        SSL_set0_rbio(tls, BIO_push(buffer, SSL_get_rbio(tls)));
    else
        BIO_free(buffer);
}

struct error *pg_receive_any(struct pg_connection *const *pgs, size_t count)
{
    struct pollfd sockets[PG_WAITERS_MAX];
    bool pending = false;
    for (size_t i = 0; i < count; i++) {
        sockets[i] = (struct pollfd){.fd = PQsocket(pgs[i]->conn), .events = POLLIN};
        pending |= has_pending(pgs[i]);
    }
    struct error *err = NULL;
    if (poll(sockets, count, 0) <= 0 && !pending) {
        /* The server sends 8 kB at a time. Sleeping spares it a wake-up of this process for each. */
        nanosleep(&(struct timespec){0, BATCHING_DELAY_NS}, NULL);
        err = wait_for_any(pgs[0], sockets, count, clock_get_ms(), pgs[0]->no_read_timeout);
    }
    for (size_t i = 0; !err && i < count; i++) {
        if ((sockets[i].revents || has_pending(pgs[i])) && !PQconsumeInput(pgs[i]->conn))
            err = pg_new_error(pgs[i], NULL);
    }
    return err;
}

static struct error *flush_output(struct pg_connection *pg)
{
    struct error *err = NULL;
    int unsent = 0;
    while (!err && (unsent = PQflush(pg->conn)) > 0)
        err = receive_input(pg, POLLOUT);
    return unsent < 0 ? pg_new_error(pg, NULL) : err;
}

struct error *pg_flush(struct pg_connection *pg, int sent)
{
    return sent ? flush_output(pg) : pg_new_error(pg, NULL);
}

static struct error *await_result(struct pg_connection *pg, PGresult **result)
{
    struct error *err = flush_output(pg);
    while (!err && PQisBusy(pg->conn))
        err = receive_input(pg, 0);
    *result = err ? NULL : PQgetResult(pg->conn);
    return err;
}

static bool starts_copy(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_COPY_OUT || PQresultStatus(result) == PGRES_COPY_IN;
}

struct error *pg_next_result(struct pg_connection *pg, PGresult **result)
{
    struct error *err = await_result(pg, result);
    if (!*result || PQresultStatus(*result) != PGRES_FATAL_ERROR)
        return err;
    err = pg_new_error(pg, *result);
    /* Draining the results leaves the connection ready for another statement. */
    while (*result && !starts_copy(*result)) {
        PQclear(*result);
        error_free(await_result(pg, result));
    }
    PQclear(*result);
    *result = NULL;
    return err;
}

struct error *pg_finish(struct pg_connection *pg, int sent, PGresult **result)
{
    struct error *err = sent ? NULL : pg_new_error(pg, NULL);
    PGresult *last = NULL;
    PGresult *next = NULL;
    while (!err && !starts_copy(last) && !(err = pg_next_result(pg, &next)) && next) {
        PQclear(last);
        last = next;
    }
    if (result)
        *result = err ? NULL : last;
    if (err || !result)
        PQclear(last);
    return err;
}

struct error *pg_exec(struct pg_connection *pg, const char *sql, PGresult **result)
{
    return pg_finish(pg, PQsendQuery(pg->conn, sql), result);
}

struct error *pg_copy_read(struct pg_connection *pg, char **data, size_t *len)
{
    int got = 0;
    while (!(got = PQgetCopyData(pg->conn, data, 1))) {
        struct error *err = receive_input(pg, 0);
        if (err)
            return err;
    }
    *len = got > 0 ? (size_t)got : 0;
    return got > 0 ? NULL : pg_finish(pg, got == -1, NULL);
}

struct error *pg_copy_write(struct pg_connection *pg, struct span data)
{
    return pg_flush(pg, PQputCopyData(pg->conn, data.data, (int)data.len) == 1);
}

struct error *pg_copy_end(struct pg_connection *pg)
{
    return pg_finish(pg, PQputCopyEnd(pg->conn, NULL) == 1, NULL);
}
