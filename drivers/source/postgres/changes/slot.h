/* The replication slot, and the server settings that it needs. */
#pragma once

#include "drivers/source/postgres/changes/query.h"

/* Adds what the server or the account lacks to `setup`, including what creating `slot` needs if it is unusable. */
struct error *pg_slot_check_server(struct pg_connection *pg, const char *slot, struct pg_setup *setup);

/* Refuses a slot of another database, plugin or kind. */
struct error *pg_slot_get_status(struct pg_connection *pg, const char *slot, struct change_log_status *status,
                                 uint64_t *confirmed_lsn);

/* Waits for the transactions that are in progress. */
struct error *pg_slot_create(struct pg_connection *pg, const char *slot);
struct error *pg_slot_drop(struct pg_connection *pg, const char *slot);
struct error *pg_slot_advance(struct pg_connection *pg, const char *slot, uint64_t lsn);
