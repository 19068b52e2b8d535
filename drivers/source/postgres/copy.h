/* The rows of a binary COPY. */
#pragma once

#include "drivers/source/postgres/session.h"
#include "drivers/sql/sql.h"

enum pg_copy_state { PG_COPY_NOT_STARTED, PG_COPY_HEADER, PG_COPY_ROWS, PG_COPY_TRAILER };

/* An sql_read's `conversion`, with the session as its context: for the types that cannot be read in binary. */
const char *pg_copy_get_conversion(const struct sql_read *read, size_t index);

/* Decodes `message` into the session's row, unless it is the trailer. `*state` starts as PG_COPY_HEADER. */
struct error *pg_copy_decode(struct pg_session *session, enum pg_copy_state *state, struct span message);
