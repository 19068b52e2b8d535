/* Snowflake's SQL. */
#pragma once

#include "drivers/sql/sql.h"

extern const struct sql_dialect sf_dialect;

/* See sql_build_select. Floats are read as text. */
bool sf_build_select(struct buf *sql, const struct source_settings *settings, const struct schema *schema,
                     const struct scan *scan);
