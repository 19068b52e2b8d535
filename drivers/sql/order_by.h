/* The ORDER BY that a query ends in. */
#pragma once

#include "drivers/sql/sql.h"

struct sql_order {
    const char *terms; /* what follows ORDER BY; NULL if the query has none */
    bool limited;      /* a LIMIT, OFFSET or FETCH follows */
    bool anywhere;     /* it has an ORDER BY at some depth */
};

struct sql_order sql_order_find(const struct sql_dialect *dialect, const char *query);

/* Appends the same ORDER BY over the subquery `alias`. Appends nothing and returns false unless each term is one of
 * the result's columns. */
bool sql_order_repeat(struct buf *sql, const struct sql_read *read, const char *terms, const char *alias);
