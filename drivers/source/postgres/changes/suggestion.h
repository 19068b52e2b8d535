/* Suggests changes.tables for a query, from the origin of its key and the foreign keys of its tables. */
#pragma once

#include "drivers/source/postgres/changes/query_analysis.h"

/* Sets `config->tables`, allocated in `pool`, and appends the `changes` section that describes them to `section`. */
struct error *pg_suggest_tables(struct pg_connection *pg, const struct pg_query_analysis *query, struct pool *pool,
                                struct change_log_config *config, struct buf *section);
