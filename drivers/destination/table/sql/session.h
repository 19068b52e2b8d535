/* Formats and runs statements. Names are always quoted, and row values are only ever sent in a struct bulk. */
#pragma once

#include "drivers/destination/table/sql/dialect.h"

/* Errors are sticky: after the first, later calls do nothing. Returned text is allocated from `pool`. */
struct sql_session {
    const struct dialect *dialect;
    struct database *db;
    struct error *err;
    enum violation violation; /* the constraint that caused `err` */
    struct buf *planned_ddl;  /* if set, sql_run_ddl appends its statement here and runs nothing */
    struct pool pool;
};

struct sql_placeholders {
    const char *target; /* $T: a table, aliased as t */
    const char *stage;  /* $S: another table, aliased as s */
    const char *where;  /* $W */
    const char *value;  /* $V */
    const char *narrow; /* $N: a condition on t alone that can use an index */
};

const char *sql_expand(struct sql_session *sql, const char *template, struct sql_placeholders placeholders) NEVER_NULL;
const char *sql_quote_name(struct sql_session *sql, const char *name) NEVER_NULL;
const char *sql_quote_table(struct sql_session *sql, struct table_name name) NEVER_NULL;
const char *sql_quote_literal(struct sql_session *sql, const char *text) NEVER_NULL; /* "NULL" for NULL */

/* Expands `template` for each of `fields`, with its quoted column as $V. */
const char *sql_format_list(struct sql_session *sql, struct field_list fields, const char *template,
                            const char *separator) NEVER_NULL;
#define sql_format_columns(sql, fields) sql_format_list(sql, fields, "$V", ", ")
#define sql_printf(sql, ...) pool_printf(&(sql)->pool, __VA_ARGS__)

int64_t sql_run(struct sql_session *sql, const char *format, ...) PRINTF(2, 3); /* returns the affected row count */
void sql_run_ddl(struct sql_session *sql, const char *format, ...) PRINTF(2, 3);

/* Returns the cells of the result, each NUL-terminated, for sql_next_cell. Null is empty. */
struct span sql_query(struct sql_session *sql, const char *format, ...) PRINTF(2, 3);
const char *sql_next_cell(struct span *cells) NEVER_NULL;
int64_t sql_next_int(struct span *cells);                                             /* 0 unless it is an integer */
int64_t sql_query_int(struct sql_session *sql, const char *format, ...) PRINTF(2, 3); /* the first cell, or 0 */
bool sql_has_rows(struct sql_session *sql, struct table_name name);

void sql_lock(struct sql_session *sql, uint64_t id, uint64_t load_id);
void sql_commit(struct sql_session *sql);

void sql_fail(struct sql_session *sql, struct error *err); /* NULL is ignored */
/* As sql_fail, for the result of a dialect call that ran a statement. It also sets `violation`. */
void sql_fail_statement(struct sql_session *sql, struct error *err);
struct error *sql_take_error(struct sql_session *sql);

void sql_begin_savepoint(struct sql_session *sql);
/* Releases the savepoint. If a constraint was violated, it first rolls back, and moves the error to `*violation_error`
 * unless that is already set. Returns the kind of that constraint. */
enum violation sql_end_savepoint(struct sql_session *sql, struct error **violation_error);

#define sql_filter_fields(sql, fields, predicate) field_list_filter(&(sql)->pool, fields, predicate)
/* A copy of `fields` with `last` appended, unless that is NULL. */
struct field_list sql_append_field(struct sql_session *sql, struct field_list fields, struct field *last);

void sql_disconnect(struct sql_session *sql); /* rolls back what is not committed */
void sql_close(struct sql_session *sql);
