#include "drivers/source/bigquery/dialect.h"

#include "base/key.h"
#include "drivers/source/cloud/statement.h"

static void append_identifier(struct buf *sql, const char *name)
{
    sql_quote_escaped(sql, span_from_string(name), '`');
}

/* Literals and columns both have microsecond precision, so rounding a bound up selects the same rows. */
static void append_timestamp(struct buf *sql, const char *type, struct cell cell)
{
    struct timestamp fraction = timestamp_from_ticks((cell.time.nanos + 999) / 1000, 1000000);
    cell.time = (struct timestamp){cell.time.seconds + fraction.seconds, fraction.nanos};
    buf_printf(sql, "%s '", type);
    cell_write_text(sql, &cell);
    buf_append_char(sql, '\'');
}

static void append_value(struct buf *sql, const struct cell *cell, const struct column *column, void *context)
{
    (void)context;
    if (cell->kind == CELL_DATE || cell->kind == CELL_TIMESTAMP || cell->kind == CELL_INSTANT)
        append_timestamp(sql, column->native, *cell);
    else if (cell->kind == CELL_INT || cell->kind == CELL_BIGINT || cell->kind == CELL_BOOL)
        cell_write_text(sql, cell);
    else if (column->type == TYPE_TEXT)
        sql_quote_escaped(sql, cell->text, '\'');
    else
        cloud_append_cast(sql, "SAFE_CAST", cell->text, column);
}

static bool append_key_text(struct buf *sql, const char *name, const struct column *column)
{
    buf_printf(sql, "CAST(%s AS STRING)", name);
    return column->type == TYPE_BIGINT || column->type == TYPE_TEXT || column->type == TYPE_BOOL ||
           column->type == TYPE_DATE;
}

/* The parts are joined as bytes, which have no collations to clash. */
static void append_key_hash(struct buf *sql, const char *const *parts, size_t count)
{
    buf_append_text(sql, "CAST(CONCAT('0x', SUBSTR(TO_HEX(SHA256(");
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_printf(sql, " || b'\\x%02x' || ", KEY_SHARD_SEPARATOR);
        buf_printf(sql, "CAST(%s AS BYTES)", parts[i]);
    }
    buf_printf(sql, ")), 1, %d)) AS INT64)", KEY_SHARD_DIGITS);
}

const struct sql_dialect bq_dialect = {
    .lexing = SQL_BACKSLASH_STRINGS | SQL_BACKSLASH_QUOTES | SQL_BACKTICKS | SQL_BACKSLASH_BACKTICKS |
              SQL_TRIPLE_QUOTES | SQL_HASH_COMMENTS | SQL_FROM_FIRST,
    .name = append_identifier,
    .value = append_value,
    .key_text = append_key_text,
    .key_hash = append_key_hash,
    .binary_literal = "FROM_HEX('@')",
    .loses_order = true,
    .no_inner_recursion = true,
};

bool bq_build_select(struct buf *sql, const struct source_settings *settings, const struct schema *schema,
                     const struct scan *scan)
{
    const struct sql_read read = {.dialect = &bq_dialect,
                                  .settings = settings,
                                  .schema = schema,
                                  .scan = scan,
                                  .bytes_max = CLOUD_STATEMENT_BYTES_MAX};
    return sql_build_select(sql, &read);
}
