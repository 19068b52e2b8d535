#include "drivers/source/postgres/changes/slot.h"

#include <stdlib.h>

#include "drivers/source/postgres/changes/position.h"

#define SERVER_VERSION_MIN 140000

/* Amazon RDS and Aurora grant replication through a role instead of the attribute. */
static const char server_query[] =
    "SELECT current_setting('wal_level') AS wal_level, pg_is_in_recovery() AS is_standby,"
    " quote_ident(current_user) AS role, current_setting('max_slot_wal_keep_size') = '-1' AS is_retention_unlimited,"
    " EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = current_user AND (rolreplication OR rolsuper)"
    "         OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')) AS can_replicate,"
    " EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE slot_name = $1"
    "         AND wal_status IS DISTINCT FROM 'lost') AS has_slot,"
    " (SELECT count(*) FROM pg_catalog.pg_replication_slots WHERE slot_name <> $1) AS other_slot_count,"
    " current_setting('max_replication_slots') AS slot_limit";

static const char status_query[] =
    "SELECT plugin = 'pgoutput' AND database = current_database() AND NOT two_phase AND NOT temporary AS is_compatible,"
    " wal_status = 'lost' AS is_invalidated, greatest(pg_current_wal_lsn() - restart_lsn, 0) AS retained_bytes,"
    " confirmed_flush_lsn - '0/0' AS confirmed_lsn FROM pg_catalog.pg_replication_slots WHERE slot_name = $1";

static void check_slot_creation(const PGresult *server, const char *slot, struct pool *pool, struct pg_setup *setup)
{
    unsigned long long other_count = pg_get_u64(server, 0, "other_slot_count");
    if (other_count >= pg_get_u64(server, 0, "slot_limit"))
        pg_setup_add(setup,
                     pool_printf(pool, "ALTER SYSTEM SET max_replication_slots = %llu; /* then restart the server */",
                                 other_count + 10),
                     "all %llu replication slots are in use", other_count);
    if (pg_get_bool(server, 0, "is_retention_unlimited"))
        pg_setup_add(setup,
                     pool_printf(pool,
                                 "ALTER SYSTEM SET max_slot_wal_keep_size = '10GB';\nSELECT pg_reload_conf();\n"
                                 "/* or, to accept unlimited WAL retention: "
                                 "SELECT pg_create_logical_replication_slot('%s', 'pgoutput'); */",
                                 slot),
                     "max_slot_wal_keep_size is not set, so the slot \"%s\" could fill the disk and is not created",
                     slot);
}

struct error *pg_slot_check_server(struct pg_connection *pg, const char *slot, struct pg_setup *setup)
{
    if (PQserverVersion(pg->conn) < SERVER_VERSION_MIN)
        return error_new(ERROR_SOURCE, RETRY_NEVER, "upgrade the server, or replace `changes` with a `cursor`",
                         "changes needs PostgreSQL 14 or later, but server_version_num is %d",
                         PQserverVersion(pg->conn));
    PGresult *server = NULL;
    struct error *err = pg_query(pg, server_query, PG_PARAMETERS(slot), &server);
    if (err)
        return err;
    struct pool pool = {0};
    const char *wal_level = pg_get_text(server, 0, "wal_level");
    const char *role = pg_get_text(server, 0, "role");
    if (pg_get_bool(server, 0, "is_standby"))
        err = error_new(ERROR_SOURCE, RETRY_LATER, "point source.url at the primary",
                        "changes needs the primary server, but source.url reached a standby");
    if (strcmp(wal_level, "logical") != 0)
        pg_setup_add(setup, "ALTER SYSTEM SET wal_level = logical; /* then restart the server */",
                     "wal_level is %s, not logical", wal_level);
    if (!pg_get_bool(server, 0, "can_replicate"))
        pg_setup_add(setup, pool_printf(&pool, "ALTER ROLE %s REPLICATION;", role),
                     "the role %s lacks the REPLICATION attribute", role);
    if (!pg_get_bool(server, 0, "has_slot"))
        check_slot_creation(server, slot, &pool, setup);
    pool_free(&pool);
    PQclear(server);
    return err;
}

struct error *pg_slot_get_status(struct pg_connection *pg, const char *slot, struct change_log_status *status,
                                 uint64_t *confirmed_lsn)
{
    PGresult *result = NULL;
    struct error *err = pg_query(pg, status_query, PG_PARAMETERS(slot), &result);
    *status = (struct change_log_status){.exists = PQntuples(result) > 0,
                                         .is_invalidated = pg_get_bool(result, 0, "is_invalidated"),
                                         .retained_bytes = (int64_t)pg_get_u64(result, 0, "retained_bytes")};
    *confirmed_lsn = pg_get_u64(result, 0, "confirmed_lsn");
    if (status->exists && !pg_get_bool(result, 0, "is_compatible"))
        err = error_new(ERROR_SOURCE, RETRY_NEVER, "set changes.slot to a name that is not in use",
                        "the slot \"%s\" exists, but is not a permanent pgoutput slot of this database without "
                        "two-phase decoding",
                        slot);
    PQclear(result);
    return err;
}

/* Creating and advancing a slot take as long as other transactions and the backlog require. */
static struct error *change_slot(struct pg_connection *pg, const char *sql, const char *const *parameters)
{
    pg->no_read_timeout = true;
    struct error *err = pg_query_slot(pg, sql, parameters, pg->timeout_ms);
    pg->no_read_timeout = false;
    return err;
}

struct error *pg_slot_create(struct pg_connection *pg, const char *slot)
{
    return change_slot(pg, "SELECT pg_catalog.pg_create_logical_replication_slot($1, 'pgoutput')", PG_PARAMETERS(slot));
}

struct error *pg_slot_drop(struct pg_connection *pg, const char *slot)
{
    return change_slot(pg,
                       "SELECT pg_catalog.pg_drop_replication_slot(slot_name) FROM pg_catalog.pg_replication_slots"
                       " WHERE slot_name = $1 AND database = current_database()",
                       PG_PARAMETERS(slot));
}

/* If flushed WAL ends at `lsn` on a page boundary, the server would wait for the rest of the last record. The slot is
 * then left for the next run to advance. */
struct error *pg_slot_advance(struct pg_connection *pg, const char *slot, uint64_t lsn)
{
    char *lsn_text = mem_printf(PG_LSN_FORMAT, PG_LSN_ARGUMENTS(lsn));
    struct error *err = change_slot(
        pg,
        "SELECT pg_catalog.pg_replication_slot_advance(slot_name, $2::pg_lsn)"
        " FROM pg_catalog.pg_replication_slots WHERE slot_name = $1"
        " AND confirmed_flush_lsn < $2 AND wal_status <> 'lost'"
        " AND (($2 - '0/0'::pg_lsn) % current_setting('wal_block_size')::int <> 0 OR $2 < pg_current_wal_flush_lsn())",
        PG_PARAMETERS(slot, lsn_text));
    free(lsn_text);
    return err;
}
