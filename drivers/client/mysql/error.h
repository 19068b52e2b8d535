/* Turns libmariadb's failures into errors with a hint and no row values. */
#pragma once

#include "drivers/client/mysql/connection.h"

struct error *mysql_new_error(struct mysql_connection *db, const char *sqlstate,
                              const char *text) NEVER_NULL; /* for db->code */
struct error *mysql_new_timeout_error(const struct mysql_connection *db) NEVER_NULL;
struct error *mysql_new_no_tls_error(const struct mysql_connection *db) NEVER_NULL;
