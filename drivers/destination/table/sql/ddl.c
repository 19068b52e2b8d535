#include "drivers/destination/table/sql/ddl.h"

#include <inttypes.h>

#include "base/hash.h"
#include "drivers/destination/table/sql/catalog.h"

void ddl_ensure_schema(struct sql_session *sql, const char *schema)
{
    /* Even with IF NOT EXISTS, CREATE SCHEMA needs a privilege that the account may lack. */
    if (schema && !sql_query_int(sql, "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s",
                                 sql_quote_literal(sql, schema)))
        sql_run_ddl(sql, "CREATE SCHEMA IF NOT EXISTS %s", sql_quote_name(sql, schema));
}

static bool contains_field(struct field_list list, const struct field *field)
{
    while (list.count && list.items[list.count - 1] != field)
        list.count--;
    return list.count > 0;
}

static void append_definition(struct sql_session *sql, struct buf *out, const struct field *field, size_t key_parts)
{
    buf_printf(out, "%s ", sql_quote_name(sql, field->declared.name));
    sql->dialect->declare(sql->db, out, field, key_parts);
}

static void run_on_column(struct sql_session *sql, const char *template, const struct table *table, const char *column)
{
    const struct sql_placeholders names = {.target = sql_quote_table(sql, table->name),
                                           .value = sql_quote_name(sql, column)};
    sql_run_ddl(sql, "%s", sql_expand(sql, template, names));
}

static void mark_if_inferred(struct sql_session *sql, const struct table *table, const struct field *field)
{
    if (sql->dialect->mark_inferred && field_has_inferred_type(field))
        run_on_column(sql, sql->dialect->mark_inferred, table, field->declared.name);
}

void ddl_create_index(struct sql_session *sql, struct table_name name, struct field_list fields)
{
    const size_t prefix = sql->dialect->index_prefix / MAX(fields.count, 1);
    struct buf list = {0};
    for (size_t i = 0; i < fields.count; i++) {
        /* In a plan, a new table has no columns to describe. */
        const struct stored_column planned = {.name = fields.items[i]->declared.name};
        const struct stored_column *column = fields.items[i]->stored ? fields.items[i]->stored : &planned;
        if (prefix && column->storage == STORE_JSON)
            continue;
        buf_printf(&list, "%s%s", list.len ? ", " : "", sql_quote_name(sql, column->name));
        if (prefix && (column->storage == STORE_TEXT || column->storage == STORE_BINARY) &&
            (!column->length || (size_t)column->length > prefix))
            buf_printf(&list, "(%zu)", prefix);
    }
    /* A renamed table keeps its index, so the index name cannot be derived from the table's. */
    if (list.len)
        sql_run_ddl(sql, "CREATE INDEX spillway_%016" PRIx64 " ON %s (%s)", random_get_u64(),
                    sql_quote_table(sql, name), buf_get_string(&list));
    buf_free(&list);
}

void ddl_create_table(struct sql_session *sql, struct table *table, struct field_list key, struct field_list index)
{
    struct field_list fields = sql_filter_fields(sql, table->fields, field_needs_column);
    struct buf list = {0};
    for (size_t i = 0; !sql->err && i < fields.count; i++) {
        const struct field *field = fields.items[i];
        bool is_key = contains_field(key, field);
        buf_append_text(&list, i ? ", " : "");
        append_definition(sql, &list, field, is_key ? key.count : field->is_group_key ? index.count : 0);
        buf_append_text(&list, is_key ? " NOT NULL" : "");
    }
    if (key.count && !sql->dialect->defers_keys)
        buf_printf(&list, ", PRIMARY KEY (%s)", sql_format_columns(sql, key));
    sql_run_ddl(sql, "CREATE TABLE %s (%s)%s", sql_quote_table(sql, table->name), buf_get_string(&list),
                sql->dialect->table_options);
    buf_free(&list);
    for (size_t i = 0; i < fields.count; i++)
        mark_if_inferred(sql, table, fields.items[i]);
    table->is_new = sql->planned_ddl || catalog_describe(sql, table);
    if (!sql->dialect->defers_keys)
        ddl_create_index(sql, table->name, index);
}

void ddl_add_deferred_keys(struct sql_session *sql, const struct table *table, struct field_list key,
                           struct field_list index)
{
    if (!table->is_new || !sql->dialect->defers_keys)
        return;
    if (key.count)
        sql_run_ddl(sql, "ALTER TABLE %s ADD PRIMARY KEY (%s)", sql_quote_table(sql, table->name),
                    sql_format_columns(sql, key));
    ddl_create_index(sql, table->name, index);
}

static const char *format_wider_type(struct sql_session *sql, const struct stored_column *column,
                                     const struct stored_column *wider)
{
    const char *parameters_end = strchr(column->type, ')');
    switch (wider->storage) {
    case STORE_INTEGER:
        return "bigint";
    case STORE_DECIMAL:
        return sql_printf(sql, "decimal(%d, %d)", wider->precision, wider->scale);
    case STORE_TEXT:
        return wider->length <= sql->dialect->varchar_max ? sql_printf(sql, "varchar(%d)", wider->length)
                                                          : sql->dialect->unlimited_text;
    default:
        return sql_printf(sql, "%.*s(%d)%s", (int)strcspn(column->type, "( "), column->type, wider->scale,
                          parameters_end ? parameters_end + 1 : "");
    }
}

static void widen_column(struct sql_session *sql, const struct table *table, const struct field *field)
{
    const struct stored_column *column = field->stored;
    struct stored_column wider;
    if (column->has_inferred_type || !field_get_wider_type(field, &wider)) {
        run_on_column(sql, sql->dialect->widen, table, column->name);
    } else {
        struct buf statement = {0};
        sql_fail(sql, sql->dialect->format_alter_type(sql->db, &statement, sql_quote_table(sql, table->name),
                                                      sql_quote_name(sql, column->name), column,
                                                      format_wider_type(sql, column, &wider)));
        sql_run_ddl(sql, "%s", buf_get_string(&statement));
        buf_free(&statement);
    }
    if (sql->err && sql->err->retry == RETRY_NEVER)
        error_set_hint(sql->err,
                       "column \"%s\" of table \"%s\" is too narrow for the new values: widen it with ALTER TABLE, as "
                       "its owner and with its dependent views dropped",
                       column->name, table->name.name);
}

bool ddl_alter_table(struct sql_session *sql, const struct table *table, const struct schema_diff *diff,
                     bool drops_stale)
{
    const char *name = sql_quote_table(sql, table->name);
    for (size_t i = 0; !sql->err && i < diff->narrow.count; i++)
        widen_column(sql, table, diff->narrow.items[i]);
    for (size_t i = 0; !sql->err && i < diff->missing.count; i++) {
        struct buf definition = {0};
        append_definition(sql, &definition, diff->missing.items[i], 0);
        sql_run_ddl(sql, "ALTER TABLE %s ADD COLUMN %s", name, buf_get_string(&definition));
        mark_if_inferred(sql, table, diff->missing.items[i]);
        buf_free(&definition);
    }
    size_t drop_count = drops_stale ? diff->stale_columns.count : 0;
    for (size_t i = 0; i < drop_count; i++)
        sql_run_ddl(sql, "ALTER TABLE %s DROP COLUMN %s", name, sql_quote_name(sql, diff->stale_columns.items[i]));
    return (diff->narrow.count || diff->missing.count || drop_count) && !sql->err;
}
