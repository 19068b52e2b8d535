/* Creates and alters tables. Every statement goes through sql_run_ddl, so that `plan` can show it. */
#pragma once

#include "drivers/destination/table/schema_diff.h"
#include "drivers/destination/table/sql/session.h"

void ddl_ensure_schema(struct sql_session *sql, const char *schema); /* `schema` may be NULL */

/* Creates and describes `table`, with the primary key `key` and an index on `index`; either may be empty. With
 * dialect.defers_keys, both are left to ddl_add_deferred_keys. */
void ddl_create_table(struct sql_session *sql, struct table *table, struct field_list key, struct field_list index);
void ddl_add_deferred_keys(struct sql_session *sql, const struct table *table, struct field_list key,
                           struct field_list index);

void ddl_create_index(struct sql_session *sql, struct table_name name, struct field_list fields);

/* Widens and adds the columns of `diff`, and drops its stale columns if `drops_stale`. Returns true if it altered
 * `table`, which must then be described again. */
bool ddl_alter_table(struct sql_session *sql, const struct table *table, const struct schema_diff *diff,
                     bool drops_stale);
