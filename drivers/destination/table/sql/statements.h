/* The conditions and statements that join a table, t, with a stage, s. */
#pragma once

#include "drivers/destination/table/sql/load.h"

const char *format_column(struct sql_session *sql, const char *alias, const struct field *field) NEVER_NULL;

/* The condition that `fields` are equal in the rows `alias` and `other_alias`. */
const char *format_match(struct sql_session *sql, struct field_list fields, const char *alias,
                         const char *other_alias) NEVER_NULL;

/* The condition that t has the key of s. In scd2, only the current version does. */
const char *format_key_match(struct sql_session *sql, const struct table *table) NEVER_NULL;

/* The condition that t has the key of s, and differs from it in any of `fields`. */
const char *format_changed(struct sql_session *sql, const struct table *table, struct field_list fields) NEVER_NULL;

/* A GROUP BY list of `fields` in the row `alias`, which tells apart values that only a collation treats as equal. */
const char *format_group_by(struct sql_session *sql, struct field_list fields, const char *alias) NEVER_NULL;

/* A FROM and WHERE clause for the rows of `stage` whose key `table` lacks. */
const char *format_unmatched(struct sql_session *sql, const struct table *table, const char *stage) NEVER_NULL;

int64_t count_joined_rows(struct sql_session *sql, const struct table *table, const char *stage, const char *where);

/* Fails if a policy or a trigger skips a row. `where` must become false for each row that is updated. */
void update_from_stage(struct sql_session *sql, const struct table *table, const char *stage, const char *assignments,
                       const char *where);

/* `where` must imply that `field` of t equals `staged_field` of s. Returns the count of deleted rows. */
int64_t delete_by_stage(struct sql_session *sql, const struct table *table, const char *stage,
                        const struct field *field, const struct field *staged_field, const char *where);

/* The error for a statement, named by `verb`, that left rows of `table` unchanged. */
struct error *new_skipped_rows_error(const struct table *table, const char *verb) NEVER_NULL;

void analyze_stage(struct sql_session *sql, const char *stage); /* `stage` may be NULL */
void check_deferred_constraints(struct sql_session *sql);

const char *get_filled_stage(const struct table_writer *writer); /* NULL if it has no stage, or that is empty */
