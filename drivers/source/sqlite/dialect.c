#include "drivers/source/sqlite/dialect.h"

#include "base/text.h"

#define AT_LEAST "spillway_at_least"

static void append_value(struct buf *sql, const struct cell *cell, const struct column *column, void *context)
{
    (void)column, (void)context;
    if (cell->kind == CELL_INT || cell->kind == CELL_BIGINT) {
        buf_append_int(sql, cell->integer);
        return;
    }
    struct buf text = {0};
    cell_write_text(&text, cell);
    /* A NUL would end the statement. */
    const char *part = buf_get_string(&text);
    for (const char *end = part + text.len; part <= end; part += strlen(part) + 1) {
        buf_append_text(sql, part == text.data ? "" : " || char(0) || ");
        text_quote(sql, span_from_string(part), '\'');
    }
    buf_free(&text);
}

/* SQLite stores times as text, in several formats and any zone, and integers may be text too. So an approximate test,
 * which can use an index, precedes an exact one. Numbers sort below all text, and the second term covers the storage
 * class that `from` does not have. An OR inside an AND would prevent the use of the index, as would the planner's row
 * estimate without unlikely(). */
static void append_lower_bound(struct buf *sql, const char *name, const struct column *column, const struct cell *from)
{
    (void)column;
    bool number = from->kind == CELL_BIGINT;
    buf_printf(sql, "unlikely(%s >= ", name);
    if (number) {
        buf_append_int(sql, from->integer);
    } else {
        buf_append_char(sql, '\'');
        timestamp_format_date(sql, (struct timestamp){from->time.seconds - DAY_SECONDS, 0});
        buf_append_char(sql, '\'');
    }
    buf_printf(sql, ") AND " AT_LEAST "(%s) OR unlikely(%s %s '') AND " AT_LEAST "(%s)", name, name,
               number ? ">=" : "<=", name);
}

/* A value that cannot be compared passes, for the runner to refuse. */
static void is_at_least(sqlite3_context *call, int count, sqlite3_value **values)
{
    (void)count;
    const struct cell *from = sqlite3_user_data(call);
    struct span text = span_from_string((const char *)sqlite3_value_text(values[0]));
    struct cell value = {0};
    if (from->kind == CELL_BIGINT)
        sqlite3_result_int(call, !text_to_int(text, &value.integer) || value.integer >= from->integer);
    else
        sqlite3_result_int(call, !timestamp_parse(text, &value.time) || timestamp_compare(value.time, from->time) >= 0);
}

struct error *sqlite_define_cursor_function(struct sqlite_connection *connection, const struct cell *from)
{
    int code = sqlite3_create_function(connection->db, AT_LEAST, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, (void *)from,
                                       is_at_least, NULL, NULL);
    return code == SQLITE_OK ? NULL : sqlite_new_error(connection, true);
}

const struct sql_dialect sqlite_dialect = {
    .lexing = SQL_BACKTICKS | SQL_BRACKETS,
    .name = sql_quote_identifier,
    .value = append_value,
    .at_least = append_lower_bound,
    /* For a NOT NULL column SQLite turns IS NULL into false, which no index serves, and then scans the table. */
    .is_null = "IS +NULL",
    .values_lists = true,
};
