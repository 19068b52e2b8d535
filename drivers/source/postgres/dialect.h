#pragma once

#include "drivers/sql/sql.h"

extern const struct sql_dialect postgres_dialect;

/* A dialect's `value`, given how that dialect quotes text. */
void pg_append_literal(struct buf *sql, const struct cell *cell, const struct column *column,
                       void (*quote)(struct buf *sql, struct span text));
