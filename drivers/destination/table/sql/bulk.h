/* Buffers rows for one table, and sends them whenever the buffer is full. */
#pragma once

#include "drivers/destination/table/sql/session.h"

struct bulk *bulk_new(struct sql_session *sql, struct table_name table, struct field_list fields) NEVER_NULL;

/* Adds a row, with one of `cells` for each field. A value that does not fit or that the server refuses fails `sql`. */
void bulk_put(struct sql_session *sql, struct bulk *bulk, const struct cell *cells);

/* As bulk_put, but such a row is skipped. Returns the problem if it is detected before sending, or NULL. Calls of the
 * two functions cannot be mixed on one bulk. */
const char *bulk_put_if_valid(struct sql_session *sql, struct bulk *bulk, const struct cell *cells);

void bulk_finish(struct sql_session *sql, struct bulk *bulk);     /* sends the rest and waits; `bulk` may be NULL */
void bulk_free(const struct dialect *dialect, struct bulk *bulk); /* after the connection is closed */

/* A dialect.put for databases that bind parameters: a byte of the cell's kind, then cell_pack. */
const char *put_parameter(struct database *db, struct buf *out, const struct stored_column *column,
                          const struct cell *cell, bool is_last);

/* "`verb` INTO ... VALUES (?, ?), (?, ?)", with `text_parameter` for each text column. The caller frees it. */
char *bulk_format_insert(const struct bulk *bulk, const char *verb, size_t row_count,
                         const char *text_parameter) NEVER_NULL;

/* Replaces `err`, the server's error about a value of `field`, with one that names the column. */
struct error *bulk_new_rejected_value_error(const struct field *field, struct error *err) NEVER_NULL;
