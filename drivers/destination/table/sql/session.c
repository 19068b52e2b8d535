#include "drivers/destination/table/sql/session.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/log.h"
#include "base/text.h"
#include "drivers/destination/table/statement_error.h"

static void expand_template(struct buf *out, const char *template, const struct sql_placeholders *placeholders)
{
    static const char letters[] = "TSWVN";
    const char *const values[] = {placeholders->target, placeholders->stage, placeholders->where, placeholders->value,
                                  placeholders->narrow};
    for (const char *at = template; *at; at++) {
        const char *letter = *at == '$' && at[1] ? strchr(letters, at[1]) : NULL;
        buf_append_span(out, letter ? span_from_string(values[letter - letters]) : (struct span){at, 1});
        at += letter != NULL;
    }
}

const char *sql_expand(struct sql_session *sql, const char *template, struct sql_placeholders placeholders)
{
    struct buf out = {0};
    expand_template(&out, template, &placeholders);
    return buf_move_to_pool(&sql->pool, &out);
}

const char *sql_quote_name(struct sql_session *sql, const char *name)
{
    struct buf out = {0};
    text_quote(&out, span_from_string(name), sql->dialect->quote);
    return buf_move_to_pool(&sql->pool, &out);
}

const char *sql_quote_table(struct sql_session *sql, struct table_name name)
{
    const char *table = sql_quote_name(sql, name.name);
    return name.schema ? sql_printf(sql, "%s.%s", sql_quote_name(sql, name.schema), table) : table;
}

const char *sql_quote_literal(struct sql_session *sql, const char *text)
{
    if (!text)
        return "NULL";
    struct buf out = {0};
    sql->dialect->literal(&out, span_from_string(text));
    return buf_move_to_pool(&sql->pool, &out);
}

const char *sql_format_list(struct sql_session *sql, struct field_list fields, const char *template,
                            const char *separator)
{
    struct buf out = {0};
    for (size_t i = 0; i < fields.count; i++) {
        const struct field *field = fields.items[i];
        buf_append_text(&out, i ? separator : "");
        expand_template(&out, template,
                        &(struct sql_placeholders){
                            .value = sql_quote_name(sql, field->stored ? field->stored->name : field->declared.name)});
    }
    return buf_move_to_pool(&sql->pool, &out);
}

void sql_fail(struct sql_session *sql, struct error *err)
{
    sql->err = error_keep_first(sql->err, err);
}

void sql_fail_statement(struct sql_session *sql, struct error *err)
{
    if (err && !sql->err && err->code == ERROR_DESTINATION && err->retry == RETRY_NEVER) {
        sql->violation = sql->dialect->get_violation(sql->db);
        err->code = sql->violation == VIOLATION_UNIQUE ? ERROR_CONSTRAINT : err->code;
    }
    sql_fail(sql, err);
}

PRINTF(3, 0) static int64_t run_statement(struct sql_session *sql, struct buf *rows, const char *format, va_list values)
{
    if (sql->err || (sql->err = cancel_check()))
        return 0;
    char *statement = mem_vprintf(format, values);
    int64_t affected_row_count = 0;
    int64_t start_ms = clock_get_ms();
    sql_fail_statement(
        sql, error_add_statement(sql->dialect->query(sql->db, statement, rows, &affected_row_count), statement));
    log_debug("destination statement took %lld ms: %s", (long long)(clock_get_ms() - start_ms), statement);
    free(statement);
    return sql->err ? 0 : affected_row_count;
}

int64_t sql_run(struct sql_session *sql, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int64_t affected_row_count = run_statement(sql, NULL, format, values);
    va_end(values);
    return affected_row_count;
}

void sql_run_ddl(struct sql_session *sql, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *statement = mem_vprintf(format, values);
    va_end(values);
    if (sql->planned_ddl)
        buf_printf(sql->planned_ddl, "%s\n", statement);
    else
        sql_run(sql, "%s", statement);
    free(statement);
}

PRINTF(2, 0) static struct span run_query(struct sql_session *sql, const char *format, va_list values)
{
    struct buf rows = {0};
    run_statement(sql, &rows, format, values);
    size_t len = rows.len = sql->err ? 0 : rows.len;
    return (struct span){buf_move_to_pool(&sql->pool, &rows), len};
}

struct span sql_query(struct sql_session *sql, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    struct span cells = run_query(sql, format, values);
    va_end(values);
    return cells;
}

const char *sql_next_cell(struct span *cells)
{
    const char *cell = cells->data;
    size_t len = MIN(strlen(cell) + 1, cells->len);
    *cells = (struct span){cell + len, cells->len - len};
    return cell;
}

int64_t sql_next_int(struct span *cells)
{
    int64_t value = 0;
    return text_to_int(span_from_string(sql_next_cell(cells)), &value) ? value : 0;
}

int64_t sql_query_int(struct sql_session *sql, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    struct span cells = run_query(sql, format, values);
    va_end(values);
    return sql_next_int(&cells);
}

bool sql_has_rows(struct sql_session *sql, struct table_name name)
{
    return sql_query(sql, "SELECT 1 FROM %s LIMIT 1", sql_quote_table(sql, name)).len > 0;
}

void sql_lock(struct sql_session *sql, uint64_t id, uint64_t load_id)
{
    if (!sql->err)
        sql->err = sql->dialect->lock(sql->db, id, load_id);
}

void sql_commit(struct sql_session *sql)
{
    if (!sql->err && !(sql->err = cancel_check()))
        sql->err = sql->dialect->commit(sql->db);
}

void sql_begin_savepoint(struct sql_session *sql)
{
    sql_run(sql, "SAVEPOINT spillway_attempt");
}

enum violation sql_end_savepoint(struct sql_session *sql, struct error **violation_error)
{
    enum violation violation = sql->violation;
    if (violation) {
        *violation_error = error_keep_first(*violation_error, sql_take_error(sql));
        sql_run(sql, "ROLLBACK TO SAVEPOINT spillway_attempt");
    }
    sql_run(sql, "RELEASE SAVEPOINT spillway_attempt");
    return violation;
}

struct field_list sql_append_field(struct sql_session *sql, struct field_list fields, struct field *last)
{
    struct field_list list = {pool_new(&sql->pool, (fields.count + 1) * sizeof(*list.items)), 0};
    for (; list.count < fields.count; list.count++)
        list.items[list.count] = fields.items[list.count];
    if (last)
        list.items[list.count++] = last;
    return list;
}

struct error *sql_take_error(struct sql_session *sql)
{
    struct error *err = sql->err;
    sql->err = NULL;
    sql->violation = VIOLATION_NONE;
    return err;
}

void sql_disconnect(struct sql_session *sql)
{
    if (sql->db)
        sql->dialect->close(sql->db);
    sql->db = NULL;
}

void sql_close(struct sql_session *sql)
{
    sql_disconnect(sql);
    error_free(sql_take_error(sql));
    pool_free(&sql->pool);
}
