#include "drivers/source/postgres/changes/replication.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/text.h"
#include "drivers/client/postgres/copy_binary.h"

#define POSTGRES_EPOCH_MS 946684800000
#define REPLY_REQUEST_DELAY_MS 1

struct error *pg_replication_connect(struct pg_replication *replication, const struct change_log_settings *settings)
{
    const char *url = ((const struct connection_config *)settings->source_config)->url;
    const char *separator = !strchr(url, '?') ? "?" : strchr("?&", url[strlen(url) - 1]) ? "" : "&";
    char *replication_url = mem_printf("%s%sreplication=database", url, separator);
    struct error *err = pg_changes_connect(&replication->pg, settings, replication_url);
    free(replication_url);
    PGresult *identity = NULL;
    /* Values are parsed by another session, so their text must not depend on the account's defaults. */
    if (!err)
        err = pg_exec(&replication->pg, "SET datestyle = 'ISO'; SET intervalstyle = 'iso_8601'", NULL);
    if (!err)
        err = pg_exec(&replication->pg, "IDENTIFY_SYSTEM", &identity);
    replication->system_id = pg_get_u64(identity, 0, "systemid");
    replication->timeline = pg_get_u64(identity, 0, "timeline");
    PQclear(identity);
    if (err && err->code == ERROR_SOURCE && err->retry == RETRY_NEVER)
        error_set_hint(err, "changes needs a replication connection: point source.url at the server, not at a pooler");
    return err;
}

struct error *pg_replication_start(struct pg_replication *replication, const struct change_log_settings *settings,
                                   uint64_t lsn)
{
    struct buf publication = {0};
    struct buf command = {0};
    text_quote(&publication, span_from_string(settings->config->publication), '"');
    buf_append_text(&command, "START_REPLICATION SLOT ");
    text_quote(&command, span_from_string(settings->config->slot), '"');
    /* Streaming delivers a large transaction while it is decoded, so that decoding can be abandoned early. */
    buf_printf(&command, " LOGICAL " PG_LSN_FORMAT " (proto_version '2', streaming 'on', publication_names ",
               PG_LSN_ARGUMENTS(lsn));
    text_quote(&command, buf_get_span(&publication), '\'');
    buf_append_char(&command, ')');
    struct error *err = pg_query_slot(&replication->pg, buf_get_string(&command), NULL,
                                      settings->is_dry_run ? CANCEL_POLL_MS : settings->source.timeout_ms);
    replication->is_started = !err;
    /* The server is silent while it decodes a large transaction of other tables. */
    replication->pg.no_read_timeout = true;
    buf_free(&publication);
    buf_free(&command);
    return err;
}

struct error *pg_replication_send_status(struct pg_replication *replication, bool request_reply)
{
    uint64_t now_us = (uint64_t)(clock_get_wall_ms() - POSTGRES_EPOCH_MS) * 1000;
    /* Written, flushed and applied LSN, then the time. */
    const uint64_t fields[] = {htobe64(replication->confirmed_lsn), htobe64(replication->confirmed_lsn), 0,
                               htobe64(now_us)};
    char message[1 + sizeof(fields) + 1] = {'r'};
    memcpy(message + 1, fields, sizeof(fields));
    message[sizeof(message) - 1] = (char)request_reply;
    replication->is_reply_pending |= request_reply;
    return pg_copy_write(&replication->pg, (struct span){message, sizeof(message)});
}

/* When no message is buffered, requests a keepalive: only that tells how far the server has decoded.
 * `*data` stays NULL at the end of the stream. */
static struct error *read_message(struct pg_replication *replication, char **data, size_t *len)
{
    PGconn *conn = replication->pg.conn;
    int buffered_len = PQgetCopyData(conn, data, 1);
    /* An empty libpq buffer is not an idle stream: without this read, each TLS record would cost one delay. */
    if (buffered_len == 0 && PQconsumeInput(conn))
        buffered_len = PQgetCopyData(conn, data, 1);
    if (buffered_len > 0) {
        *len = (size_t)buffered_len;
        return NULL;
    }
    struct error *err = NULL;
    if (buffered_len < 0) {
        err = pg_finish(&replication->pg, buffered_len == -1, NULL);
    } else {
        if (!replication->is_reply_pending && !(err = cancel_sleep(REPLY_REQUEST_DELAY_MS)))
            err = pg_replication_send_status(replication, true);
        if (!err)
            err = pg_copy_read(&replication->pg, data, len);
    }
    return err;
}

struct error *pg_replication_receive(struct pg_replication *replication, struct pg_collector *collector,
                                     bool *is_stalled)
{
    char *data = NULL;
    size_t len = 0;
    struct error *err = read_message(replication, &data, &len);
    if (err)
        return err;
    if (!data)
        return error_new(ERROR_SOURCE, RETRY_LATER, "try again once the server is up",
                         "the source database ended the replication stream");
    struct unpack in = unpack_from_span((struct span){data, len});
    uint8_t type = unpack_byte(&in);
    uint64_t lsn = (uint64_t)pg_unpack_int(&in, 8);
    unpack_bytes(&in, type == 'w' ? 16 : 9); /* XLogData: end of WAL and time. Keepalive: time and reply flag. */
    *is_stalled = false;
    if (type == 'w' && !in.failed) {
        err = pg_collector_apply(collector, (struct span){in.at, in.remaining});
    } else if (type == 'k' && !in.failed) {
        *is_stalled = !collector->current && lsn == replication->keepalive_lsn;
        replication->keepalive_lsn = lsn;
        replication->is_reply_pending = false;
        if (!collector->current)
            collector->decoded_lsn = MAX(collector->decoded_lsn, lsn);
    } else {
        err = error_new(ERROR_SOURCE, RETRY_LATER, "the slot has not moved; check any proxy in front of the server",
                        "invalid replication message of type 0x%02x and %zu bytes", type, len);
    }
    PQfreemem(data);
    return err;
}

void pg_replication_close(struct pg_replication *replication)
{
    /* Not pg_close, which would open another connection to cancel the stream. */
    PQfinish(replication->pg.conn);
    *replication = (struct pg_replication){0};
}
