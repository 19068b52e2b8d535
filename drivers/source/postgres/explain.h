/* The server's plan for a statement. */
#pragma once

#include "base/json.h"
#include "drivers/client/postgres/connection.h"

struct pg_plan {
    yyjson_doc *doc;
    yyjson_val *top; /* NULL if the plan could not be read */
    double rows;
    double work; /* to find the rows and to send them, in the planner's units */
};

/* Nothing is run, but each table that the statement reads stays locked until the transaction ends. */
struct error *pg_explain(struct pg_connection *pg, const char *statement, size_t columns, struct pg_plan *plan);
/* Replaces `plan` with a verbose one for pg_plan_origin. It prints every constant, however large. */
struct error *pg_explain_outputs(struct pg_connection *pg, const char *statement, size_t columns, struct pg_plan *plan);
void pg_plan_free(struct pg_plan *plan);

/* Whether it only scans, joins and groups. Then it has no order, and no row depends on which others are read. */
bool pg_plan_is_plain(const struct pg_plan *plan);

struct pg_origin {
    const char *schema;
    const char *table;
    const char *column; /* as quote_ident writes it */
};

/* The table's column that an output column is a plain copy of, through views too. False if it is computed. */
bool pg_plan_origin(const struct pg_plan *plan, size_t column, struct pg_origin *origin);
