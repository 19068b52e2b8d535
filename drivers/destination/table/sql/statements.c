#include "drivers/destination/table/sql/statements.h"

const char *format_column(struct sql_session *sql, const char *alias, const struct field *field)
{
    return sql_printf(sql, "%s.%s", alias, sql_quote_name(sql, field->stored->name));
}

static const char *format_exact(struct sql_session *sql, const char *value)
{
    return sql_expand(sql, sql->dialect->exact, (struct sql_placeholders){.value = value});
}

/* Whether = may be true for two different keys: text under a collation, or the texts "1.1" and "1.10" as numerics. */
static bool needs_exact_comparison(const struct field *field)
{
    const struct stored_column *column = field->stored;
    bool is_text = field->declared.type == TYPE_TEXT || (field->kinds & 1U << CELL_TEXT);
    bool is_untyped = column->storage == STORE_ANY || column->storage == STORE_NUMERIC;
    bool is_unconstrained_decimal = column->storage == STORE_DECIMAL && !column->precision;
    return field->role == ROLE_DATA &&
           (column->storage == STORE_TEXT || (is_text && (is_untyped || is_unconstrained_decimal)));
}

const char *format_match(struct sql_session *sql, struct field_list fields, const char *alias, const char *other_alias)
{
    const char *condition = "";
    for (size_t i = 0; i < fields.count; i++) {
        const struct field *field = fields.items[i];
        const char *equal = field->sent_null ? sql->dialect->same : "$V = $W";
        struct sql_placeholders sides = {.value = format_column(sql, alias, field),
                                         .where = format_column(sql, other_alias, field)};
        condition = sql_printf(sql, "%s%s%s", condition, i ? " AND " : "", sql_expand(sql, equal, sides));
        if (needs_exact_comparison(field)) {
            sides = (struct sql_placeholders){.value = format_exact(sql, sides.value),
                                              .where = format_exact(sql, sides.where)};
            condition = sql_printf(sql, "%s AND %s", condition, sql_expand(sql, equal, sides));
        }
    }
    return condition;
}

const char *format_key_match(struct sql_session *sql, const struct table *table)
{
    const struct field *valid_to = table->by_role[ROLE_VALID_TO];
    const char *key = format_match(sql, table->key, "t", "s");
    return valid_to ? sql_printf(sql, "%s AND %s IS NULL", key, format_column(sql, "t", valid_to)) : key;
}

static bool is_single_precision(const struct field *field)
{
    return field->stored->storage == STORE_FLOAT;
}

/* MySQL prints a FLOAT with only six digits, so those columns are compared as numbers too. */
static const char *format_compared(struct sql_session *sql, struct field_list fields, const char *value)
{
    struct field_list floats = sql_filter_fields(sql, fields, is_single_precision);
    return sql_printf(sql, "%s%s", sql_format_list(sql, fields, format_exact(sql, value), ", "),
                      sql_format_list(sql, floats, sql_printf(sql, ", %s", value), ""));
}

const char *format_changed(struct sql_session *sql, const struct table *table, struct field_list fields)
{
    const struct sql_placeholders sides = {.value = format_compared(sql, fields, "t.$V"),
                                           .where = format_compared(sql, fields, "s.$V")};
    return sql_printf(sql, "%s AND %s", format_key_match(sql, table), sql_expand(sql, sql->dialect->differ, sides));
}

const char *format_group_by(struct sql_session *sql, struct field_list fields, const char *alias)
{
    const char *column = sql_printf(sql, "%s.$V", alias);
    return sql_printf(sql, "%s%s", sql_format_list(sql, fields, column, ", "),
                      sql_format_list(sql, sql_filter_fields(sql, fields, needs_exact_comparison),
                                      sql_printf(sql, ", %s", format_exact(sql, column)), ""));
}

const char *format_unmatched(struct sql_session *sql, const struct table *table, const char *stage)
{
    return sql_printf(sql, "FROM %s AS s LEFT JOIN %s AS t ON %s WHERE %s IS NULL", stage,
                      sql_quote_table(sql, table->name), format_key_match(sql, table),
                      format_column(sql, "t", table->key.items[0]));
}

int64_t count_joined_rows(struct sql_session *sql, const struct table *table, const char *stage, const char *where)
{
    return sql_query_int(sql, "SELECT count(*) FROM %s AS t, %s AS s WHERE %s", sql_quote_table(sql, table->name),
                         stage, where);
}

struct error *new_skipped_rows_error(const struct table *table, const char *verb)
{
    return error_new(ERROR_DESTINATION, RETRY_NEVER,
                     "nothing was loaded: let the account select, insert, update and delete these rows, with a policy "
                     "or BYPASSRLS, or change the trigger",
                     "row-level security or a trigger on table \"%s\" kept %s from affecting all of its rows",
                     table->name.name, verb);
}

void update_from_stage(struct sql_session *sql, const struct table *table, const char *stage, const char *assignments,
                       const char *where)
{
    const struct sql_placeholders placeholders = {
        .target = sql_quote_table(sql, table->name), .stage = stage, .value = assignments, .where = where};
    int64_t expected_count = table->may_skip_rows ? count_joined_rows(sql, table, stage, where) : 0;
    /* A trigger that redirects the update also lowers the count, so the rows are checked before failing. */
    if (sql_run(sql, "%s", sql_expand(sql, sql->dialect->update, placeholders)) < expected_count &&
        count_joined_rows(sql, table, stage, where))
        sql_fail(sql, new_skipped_rows_error(table, "UPDATE"));
}

int64_t delete_by_stage(struct sql_session *sql, const struct table *table, const char *stage,
                        const struct field *field, const struct field *staged_field, const char *where)
{
    struct sql_placeholders placeholders = {
        .target = sql_quote_table(sql, table->name), .stage = stage, .where = where, .narrow = "TRUE"};
    if (!field->sent_null)
        placeholders.narrow = sql_printf(sql, "%s IN (SELECT %s FROM %s AS s)", format_column(sql, "t", field),
                                         format_column(sql, "s", staged_field), stage);
    int64_t deleted_count = sql_run(sql, "%s", sql_expand(sql, sql->dialect->delete, placeholders));
    if (table->may_skip_rows && count_joined_rows(sql, table, stage, where))
        sql_fail(sql, new_skipped_rows_error(table, "DELETE"));
    return deleted_count;
}

void analyze_stage(struct sql_session *sql, const char *stage)
{
    if (stage && sql->dialect->analyze)
        sql_run(sql, "%s", sql_expand(sql, sql->dialect->analyze, (struct sql_placeholders){.stage = stage}));
}

void check_deferred_constraints(struct sql_session *sql)
{
    if (sql->dialect->check_constraints)
        sql_run(sql, "%s", sql->dialect->check_constraints);
}

const char *get_filled_stage(const struct table_writer *writer)
{
    return writer->bulk->total_row_count ? writer->stage : NULL;
}
