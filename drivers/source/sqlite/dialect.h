#pragma once

#include "drivers/client/sqlite/connection.h"
#include "drivers/sql/sql.h"

extern const struct sql_dialect sqlite_dialect;

/* Defines the function that the dialect's cursor test calls. `from` must outlive the statement. */
struct error *sqlite_define_cursor_function(struct sqlite_connection *connection, const struct cell *from);
