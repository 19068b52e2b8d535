/* Turns libpq's failures into errors with a hint and no row values. */
#pragma once

#include "drivers/client/postgres/connection.h"

struct error *pg_new_connect_error(struct pg_connection *pg) NEVER_NULL;
struct error *pg_new_error(struct pg_connection *pg,
                           const PGresult *result) NEVER_NULL; /* a NULL `result` gives the connection's error */
