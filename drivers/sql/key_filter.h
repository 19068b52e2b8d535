/* The condition that selects the rows of scan.retry_keys. */
#pragma once

#include "drivers/sql/sql.h"

/* Appends `prefix` and the condition. If no row can match, appends nothing and returns false. The cells that the
 * dialect receives are allocated in `pool`. */
bool sql_append_key_filter(struct buf *sql, const char *prefix, const struct sql_read *read, struct pool *pool);
