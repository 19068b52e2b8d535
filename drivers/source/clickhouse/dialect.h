/* ClickHouse's SQL. It needs each column's `native` type name. */
#pragma once

#include "drivers/sql/sql.h"

extern const struct sql_dialect ch_dialect;

void ch_build_key_query(struct buf *sql, const char *table);
