/* The streaming replication protocol. */
#pragma once

#include "drivers/source/postgres/changes/collector.h"
#include "drivers/source/postgres/changes/query.h"

/* A zeroed struct is disconnected. */
struct pg_replication {
    struct pg_connection pg;
    uint64_t system_id;
    uint64_t timeline;
    bool is_started;
    bool is_reply_pending;
    uint64_t keepalive_lsn;
    uint64_t confirmed_lsn; /* reported to the server as flushed; 0 leaves the slot where it is */
};

/* Connects, and sets `system_id` and `timeline`. */
struct error *pg_replication_connect(struct pg_replication *replication, const struct change_log_settings *settings);

/* Starts to stream the transactions that committed at or after `lsn`. */
struct error *pg_replication_start(struct pg_replication *replication, const struct change_log_settings *settings,
                                   uint64_t lsn);

/* Receives one message and applies it to `collector`. Sets `*is_stalled` if the server has decoded no further WAL
 * since its previous keepalive. */
struct error *pg_replication_receive(struct pg_replication *replication, struct pg_collector *collector,
                                     bool *is_stalled);

/* Reports `confirmed_lsn`, which also resets the server's wal_sender_timeout. */
struct error *pg_replication_send_status(struct pg_replication *replication, bool request_reply);

void pg_replication_close(struct pg_replication *replication);
