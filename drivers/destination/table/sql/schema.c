#include "drivers/destination/table/sql/schema.h"

#include "drivers/destination/table/sql/ddl.h"

static struct field_list get_primary_key(struct sql_load *load, const struct table *table)
{
    if (!table->parent && is_append_only(load->context))
        return (struct field_list){0};
    return sql_append_field(&load->sql, table->key, table->by_role[ROLE_VALID_FROM]);
}

static struct field_list get_index_fields(const struct sql_load *load, const struct table *table)
{
    return table->parent ? (struct field_list){0} : load->context->layout.group;
}

/* A consumer may empty an append-only table, so only a drop counts there. A missing child table does not count either,
 * since resending would duplicate the target's rows. */
bool schema_detect_data_loss(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct layout *layout = &load->context->layout;
    bool appends = is_append_only(load->context);
    bool is_missing = false;
    for (size_t i = 0; i < layout->count; i++)
        is_missing |= !catalog_describe(sql, layout->tables[i]) && (!i || !appends);
    enum table_contents contents = is_missing ? CONTENTS_LOST : load_history_get_contents(&load->history);
    return contents == CONTENTS_LOST ||
           (contents >= CONTENTS_ROWS && !appends && !sql_has_rows(sql, load_get_root(load)->name));
}

/* Returns true if it changed anything, which must then be committed. */
static bool alter_table(struct sql_load *load, const struct table *table, bool *has_marked_writers)
{
    struct sql_session *sql = &load->sql;
    struct schema_diff diff;
    sql_fail(sql, schema_diff_compute(load->context, table, &sql->pool, &diff));
    sql_fail(sql, schema_diff_check_allowed(load->context, table, &diff));
    if (sql->err)
        return false;
    /* The marks are committed first, since the next steps erase the evidence that rows must be resent. */
    if (diff.needs_resend && !*has_marked_writers) {
        load_history_mark_writers(&load->history, CONTENTS_STALE);
        return *has_marked_writers = true;
    }
    bool is_altered = ddl_alter_table(sql, table, &diff, load->context->config->schema_changes == SCHEMA_CHANGES_SYNC);
    for (size_t i = 0; i < diff.narrow.count; i++)
        diff.narrow.items[i]->conflict.problem = NULL;
    if (!sql->err)
        sql_fail(sql, schema_diff_save_columns(load->context, table));
    return is_altered;
}

/* Column changes are committed before the load, since each blocks readers until its commit. Returns the result of
 * schema_detect_data_loss. */
static bool lock_and_alter_tables(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct layout *layout = &load->context->layout;
    bool has_marked_writers = false;
    for (;;) {
        sql_lock(sql, load->context->table_id, load->id);
        if (!sql->err)
            sql_fail(sql, schema_diff_restore_dynamic_fields(load->context));
        bool is_data_lost = schema_detect_data_loss(load);
        bool is_altered = false;
        for (size_t i = 0; !is_altered && i < layout->count; i++)
            is_altered = layout->tables[i]->column_count && alter_table(load, layout->tables[i], &has_marked_writers);
        if (!is_altered || sql->err)
            return is_data_lost;
        sql_commit(sql);
    }
}

static void create_missing_tables(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct table_context *context = load->context;
    const struct table *root = load_get_root(load);
    if (!root->column_count && context->config->write == WRITE_UPDATE)
        sql_fail(sql, error_new(ERROR_DESTINATION, RETRY_NEVER, "check destination.table, or use write: merge",
                                "table \"%s\" does not exist, and write: update only updates existing rows",
                                root->name.name));
    load->is_skipped = !root->column_count && !layout_has_columns(&context->layout);
    if (load->is_skipped)
        return;
    if (!root->column_count && (context->config->backend->features & FEATURE_SCHEMAS))
        ddl_ensure_schema(sql, root->name.schema);
    for (size_t i = 0; i < context->layout.count; i++) {
        struct table *table = context->layout.tables[i];
        if (!table->column_count)
            ddl_create_table(sql, table, get_primary_key(load, table), get_index_fields(load, table));
    }
}

bool schema_migrate(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct table_context *context = load->context;
    const struct layout *layout = &context->layout;
    const struct table *root = load_get_root(load);
    bool appends = is_append_only(context);
    load_history_create(&load->history, load->id);
    if (lock_and_alter_tables(load) && !context->reported.is_data_lost)
        sql_fail(sql, new_concurrent_data_loss_error(root));
    load->has_stale_rows = !appends && !context->reported.needs_resend && !context->reported.is_data_lost &&
                           load_history_get_contents(&load->history) == CONTENTS_STALE;
    bool is_empty = !root->column_count || (!appends && !sql_has_rows(sql, root->name));
    bool is_child_missing = false;
    for (size_t i = 1; i < layout->count; i++)
        is_child_missing |= !layout->tables[i]->column_count;
    if (is_empty || (is_child_missing && !appends))
        load_history_mark_writers(&load->history, CONTENTS_LOST);
    create_missing_tables(load);
    for (size_t i = 0; !sql->err && i < layout->count; i++)
        sql_fail(sql, layout->tables[i]->is_new ? schema_diff_save_columns(context, layout->tables[i]) : NULL);
    return is_empty;
}

void schema_add_deferred_keys(struct sql_load *load)
{
    for (size_t i = 0; i < load->context->layout.count; i++) {
        const struct table *table = load->context->layout.tables[i];
        ddl_add_deferred_keys(&load->sql, table, get_primary_key(load, table), get_index_fields(load, table));
    }
}

void schema_plan(struct sql_load *load, struct buf *statements)
{
    struct sql_session *sql = &load->sql;
    const struct table_context *context = load->context;
    sql->planned_ddl = statements;
    for (size_t i = 0; sql->db && i < context->layout.count; i++) {
        struct table *table = context->layout.tables[i];
        struct schema_diff diff;
        if (!catalog_describe(sql, table))
            continue;
        sql_fail(sql, schema_diff_compute(context, table, &sql->pool, &diff));
        ddl_alter_table(sql, table, &diff, context->config->schema_changes == SCHEMA_CHANGES_SYNC);
    }
    create_missing_tables(load);
    schema_add_deferred_keys(load);
    sql->planned_ddl = NULL;
}
