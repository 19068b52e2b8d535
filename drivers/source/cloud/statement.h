/* What the two warehouses' SQL has in common. */
#pragma once

#include "drivers/sql/sql.h"

#define CLOUD_STATEMENT_BYTES_MAX 1000000

/* Appends `function`('TEXT' AS the column's type), for a cast that gives NULL where the text does not fit. */
void cloud_append_cast(struct buf *sql, const char *function, struct span text, const struct column *column);
