/* GoogleSQL. */
#pragma once

#include "drivers/sql/sql.h"

extern const struct sql_dialect bq_dialect;

/* See sql_build_select. */
bool bq_build_select(struct buf *sql, const struct source_settings *settings, const struct schema *schema,
                     const struct scan *scan);
