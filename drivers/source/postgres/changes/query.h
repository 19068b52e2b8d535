/* Helpers for the statements of the change log. */
#pragma once

#include "drivers/client/postgres/connection.h"
#include "drivers/source/change_log.h"

/* Initializes `pg` and connects it to `url` with the source's credentials. */
struct error *pg_changes_connect(struct pg_connection *pg, const struct change_log_settings *settings, const char *url);

/* Runs `sql` with text `parameters`, a list that ends with NULL. `result` may be NULL; else the caller clears it. */
struct error *pg_query(struct pg_connection *pg, const char *sql, const char *const *parameters, PGresult **result);
#define PG_PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The same, but retries while another process uses the replication slot, for at most `timeout_ms`. A walsender keeps
 * its slot for a moment after its client has disconnected. Without `parameters`, `sql` may be a replication command. */
struct error *pg_query_slot(struct pg_connection *pg, const char *sql, const char *const *parameters,
                            int64_t timeout_ms);
bool pg_is_slot_in_use(const struct pg_connection *pg); /* whether that caused the last error */

/* The field `name` of a result; "" for NULL. */
const char *pg_get_text(const PGresult *result, int row, const char *name);
bool pg_get_bool(const PGresult *result, int row, const char *name);
uint64_t pg_get_u64(const PGresult *result, int row, const char *name);

/* Builds an array literal in the empty buffer `array`, one element at a time. */
void pg_array_append(struct buf *array, struct span element);
const char *pg_array_finish(struct buf *array);

/* What the server lacks, collected so that one error can report all of it. A zeroed struct is empty. */
struct pg_setup {
    struct buf problems;
    struct buf sql;
};

/* Adds a problem, and the statements that fix it. */
void pg_setup_add(struct pg_setup *setup, const char *sql, const char *format, ...) PRINTF(3, 4);
struct error *pg_setup_to_error(struct pg_setup *setup); /* NULL if it is empty */
void pg_setup_free(struct pg_setup *setup);
