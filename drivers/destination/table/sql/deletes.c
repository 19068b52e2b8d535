#include "drivers/destination/table/sql/deletes.h"

#include <inttypes.h>

#include "drivers/destination/table/sql/statements.h"

static bool is_self_reference(const struct foreign_key *key)
{
    return key->is_incoming && key->is_outgoing;
}

static bool is_child_table(const struct sql_load *load, const struct foreign_key *key)
{
    for (size_t i = 1; i < load->context->layout.count; i++) {
        for (const struct foreign_key *own = load->writers[i].foreign_keys; own; own = own->next) {
            if (own->is_outgoing && strcmp(own->child_table, key->child_table) == 0)
                return true;
        }
    }
    return false;
}

/* Without a key, a row that stays is deleted and inserted again, and a cascade would treat it as removed. If
 * `replaces_all`, the rows of the table itself are all inserted again, so a self-reference loses nothing. */
static void refuse_cascades(struct sql_load *load, const struct table_writer *writer, bool replaces_all)
{
    for (const struct foreign_key *key = writer->foreign_keys; key; key = key->next) {
        if (key->is_incoming && key->cascades && !(key->is_outgoing && replaces_all) && !is_child_table(load, key) &&
            sql_has_rows(&load->sql, writer->table->name))
            sql_fail(
                &load->sql,
                error_new(ERROR_DESTINATION, RETRY_NEVER,
                          "nothing was loaded: give the model a primaryKey, so that rows that stay are updated",
                          "replacing the rows of table \"%s\" would cascade to table %s through foreign key \"%s\"",
                          writer->table->name.name, key->child_table, key->name));
    }
}

static bool has_only_self_references(const struct table_writer *writer)
{
    const struct foreign_key *key = writer->foreign_keys;
    while (key && (key->is_outgoing || !key->is_incoming))
        key = key->next;
    return writer->has_self_reference && !key;
}

/* Not TRUNCATE, which would block readers, and show an empty table to those with an older snapshot. */
void delete_all_rows(struct sql_load *load, const struct table_writer *writer)
{
    struct sql_session *sql = &load->sql;
    const struct table *table = writer->table;
    bool suspends_checks = sql->dialect->suspend_foreign_keys && has_only_self_references(writer);
    refuse_cascades(load, writer, true);
    if (suspends_checks)
        sql_run(sql, "%s", sql->dialect->suspend_foreign_keys);
    sql_run(sql, "DELETE FROM %s", sql_quote_table(sql, table->name));
    if (suspends_checks)
        sql_run(sql, "%s", sql->dialect->resume_foreign_keys);
    if (table->may_skip_rows && sql_has_rows(sql, table->name))
        sql_fail(sql, new_skipped_rows_error(table, "DELETE"));
}

/* Adds the _row_id of the row `alias`, t or s, of each result of `from`. */
static void add_roots(struct sql_load *load, const char *alias, const char *from)
{
    struct sql_session *sql = &load->sql;
    const struct field *id = load_get_root(load)->by_role[ROLE_ROW_ID];
    sql_run(sql, "INSERT INTO %s (%s) SELECT %s %s", load->roots, sql_quote_name(sql, id->stored->name),
            format_column(sql, alias, id), from);
}

static const char *format_join(struct sql_load *load, const char *stage, const char *where)
{
    return sql_printf(&load->sql, "FROM %s AS t, %s AS s WHERE %s",
                      sql_quote_table(&load->sql, load_get_root(load)->name), stage, where);
}

/* Deletes the child rows of the ids in `load->roots`, and empties that stage. */
static void delete_child_rows(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct layout *layout = &load->context->layout;
    const struct field *id = layout->tables[0]->by_role[ROLE_ROW_ID];
    analyze_stage(sql, load->roots);
    for (size_t i = layout->count - 1; i; i--) {
        const struct field *root_id = layout->tables[i]->by_role[ROLE_ROOT_ID];
        delete_by_stage(sql, layout->tables[i], load->roots, root_id, id,
                        sql_printf(sql, "%s = %s", format_column(sql, "t", root_id), format_column(sql, "s", id)));
    }
    sql_run(sql, "DELETE FROM %s", load->roots);
}

static void delete_children_of_staged_rows(struct sql_load *load, const char *rows)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    if (load->groups)
        add_roots(load, "t", format_join(load, load->groups, format_match(sql, load->context->layout.group, "t", "s")));
    if (root->key.count) {
        /* The stage's own ids cover the child rows of a root that was deleted manually. */
        add_roots(load, "s", sql_printf(sql, "FROM %s AS s", rows));
        add_roots(load, "t", format_join(load, rows, format_key_match(sql, root)));
    }
    delete_child_rows(load);
}

static bool is_key_the_primary_key(const struct table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++)
        count += table->columns[i].is_primary_key;
    for (size_t i = 0; i < table->key.count; i++) {
        if (!table->key.items[i]->stored->is_primary_key)
            return false;
    }
    return count == table->key.count;
}

/* `from` selects rows as t. */
static int64_t add_removals(struct sql_load *load, const char *from)
{
    struct sql_session *sql = &load->sql;
    const struct field_list key = load_get_root(load)->key;
    return sql_run(sql, "INSERT INTO %s (%s, " CHANGE_INDEX_COLUMN ") SELECT %s, -1 %s", load->removals->table,
                   sql_format_columns(sql, key), sql_format_list(sql, key, "t.$V", ", "), from);
}

static const char *format_absent(struct sql_load *load)
{
    return sql_printf(&load->sql, "NOT EXISTS (SELECT 1 FROM %s AS r WHERE %s)", load->writers->stage,
                      format_match(&load->sql, load_get_root(load)->key, "t", "r"));
}

static bool replace_table(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    const char *name = sql_quote_table(sql, root->name);
    int64_t count = 0;
    if (!is_key_the_primary_key(root)) {
        sql_run(sql, "DELETE FROM %s WHERE %s", name, sql_format_list(sql, root->key, "$V IS NULL", " OR "));
        count = add_removals(load, sql_printf(sql, "FROM %s AS t GROUP BY %s HAVING count(*) > 1", name,
                                              format_group_by(sql, root->key, "t")));
    }
    return count + add_removals(load, sql_printf(sql, "FROM %s AS t WHERE %s", name, format_absent(load))) > 0;
}

static bool replace_groups(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    const struct field_list group = load->context->layout.group;
    const char *where = format_match(sql, group, "t", "s");
    if (!root->key.count) {
        refuse_cascades(load, load->writers, false);
        delete_by_stage(sql, root, load->groups, group.items[0], group.items[0], where);
        return false;
    }
    if (!is_key_the_primary_key(root))
        delete_by_stage(sql, root, load->groups, group.items[0], group.items[0],
                        sql_printf(sql, "%s AND (%s)", where, sql_format_list(sql, root->key, "t.$V IS NULL", " OR ")));
    where = sql_printf(sql, "%s AND %s", where, format_absent(load));
    return add_removals(load, format_join(load, load->groups, where)) > 0;
}

void delete_replaced_rows(struct sql_load *load, struct removal_state *state)
{
    struct sql_session *sql = &load->sql;
    const char *rows = get_filled_stage(load->writers);
    if (rows && load->groups) {
        const struct field_list group = load->context->layout.group;
        sql_run(sql, "INSERT INTO %s (%s) SELECT %s FROM %s AS s GROUP BY %s", load->groups,
                sql_format_columns(sql, group), sql_format_list(sql, group, "s.$V", ", "), rows,
                format_group_by(sql, group, "s"));
        analyze_stage(sql, load->groups);
    }
    if (rows && load->roots)
        delete_children_of_staged_rows(load, rows);
    if (load->context->config->write == WRITE_REPLACE ? replace_table(load)
                                                      : rows && load->groups && replace_groups(load)) {
        analyze_stage(sql, load->removals->table);
        state->is_pending = true;
    }
}

/* The change indexes from `first` up to, but not including, `end`. */
struct index_range {
    int64_t first, end;
};

/* Deletes the rows whose keys are in `range` of `stage`, with their child rows. Returns how many it deleted, or -1 if a
 * foreign key blocked any of them, in which case it deletes nothing. */
static int64_t try_delete(struct sql_load *load, struct removal_state *state, const char *stage,
                          struct index_range range)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    /* Bisecting may call this for every key, so its text must not accumulate. */
    const struct pool session_pool = sql->pool;
    sql->pool = (struct pool){0};
    const char *where = sql_printf(sql, "%s AND s." CHANGE_INDEX_COLUMN " BETWEEN %" PRId64 " AND %" PRId64,
                                   format_key_match(sql, root), range.first, range.end - 1);
    sql_begin_savepoint(sql);
    if (load->roots) {
        add_roots(load, "t", format_join(load, stage, where));
        delete_child_rows(load);
    }
    int64_t deleted_count = delete_by_stage(sql, root, stage, root->key.items[0], root->key.items[0], where);
    check_deferred_constraints(sql);
    bool is_blocked = sql_end_savepoint(sql, &state->blocker) != VIOLATION_NONE;
    pool_free(&sql->pool);
    sql->pool = session_pool;
    return is_blocked ? -1 : deleted_count;
}

/* The catalog cannot tell which rows are blocked: the reference may be indirect, or from a table that the account
 * cannot read. So a blocked range is bisected. Returns the count of deleted rows. */
static int64_t delete_bisecting(struct sql_load *load, struct removal_state *state, const char *stage,
                                struct index_range range)
{
    int64_t deleted_count = try_delete(load, state, stage, range);
    if (deleted_count >= 0 || range.end - range.first == 1 || load->sql.err)
        return MAX(deleted_count, 0);
    int64_t middle = range.first + (range.end - range.first) / 2;
    deleted_count = delete_bisecting(load, state, stage, (struct index_range){range.first, middle});
    return deleted_count + delete_bisecting(load, state, stage, (struct index_range){middle, range.end});
}

/* Copies the removals whose row t satisfies `condition` to `load->removal_subset`. Returns their count. */
static int64_t select_removals(struct sql_load *load, const char *condition)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    const char *where = sql_printf(sql, "%s AND %s", format_key_match(sql, root), condition);
    sql_run(sql, "DELETE FROM %s", load->removal_subset);
    int64_t count =
        sql_run(sql, "INSERT INTO %s (%s, " CHANGE_INDEX_COLUMN ") SELECT %s, s." CHANGE_INDEX_COLUMN " %s",
                load->removal_subset, sql_format_columns(sql, root->key), sql_format_list(sql, root->key, "s.$V", ", "),
                format_join(load, load->removals->table, where));
    analyze_stage(sql, load->removal_subset);
    return count;
}

/* Returns a self-reference by which a row that stays references a row to remove, or NULL. */
static const struct foreign_key *find_remaining_reference(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    const char *name = sql_quote_table(sql, root->name);
    select_removals(load, "TRUE"); /* MySQL cannot use a temporary table twice in one statement */
    for (const struct foreign_key *key = load->writers->foreign_keys; key; key = key->next) {
        if (is_self_reference(key) &&
            sql_query_int(sql,
                          "SELECT 1 FROM %s AS t, %s AS s, %s AS c WHERE %s AND %s AND NOT EXISTS "
                          "(SELECT 1 FROM %s AS r WHERE %s) LIMIT 1",
                          name, load->removals->table, name, format_key_match(sql, root), key->join,
                          load->removal_subset, format_match(sql, root->key, "c", "r")))
            return key;
    }
    return NULL;
}

/* The condition that no other row of the table references t. */
static const char *format_unreferenced(struct sql_load *load)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    const char *is_other_row = sql_printf(sql, "(%s) IS NOT TRUE", format_match(sql, root->key, "t", "c"));
    const char *condition = "TRUE";
    for (const struct foreign_key *key = load->writers->foreign_keys; key; key = key->next) {
        if (is_self_reference(key))
            condition = sql_printf(sql, "%s AND NOT EXISTS (SELECT 1 FROM %s AS c WHERE %s AND %s)", condition,
                                   sql_quote_table(sql, root->name), key->join, is_other_row);
    }
    return condition;
}

/* A self-reference may cascade, so the database cannot be relied on to block a delete. If rows that stay reference any
 * removed row, only unreferenced rows are deleted, level by level. */
static void delete_with_self_reference(struct sql_load *load, struct removal_state *state, struct index_range range)
{
    const struct foreign_key *reference = find_remaining_reference(load);
    if (!reference && try_delete(load, state, load->removals->table, range) >= 0) {
        state->is_pending = false;
        return;
    }
    const char *is_unreferenced = format_unreferenced(load);
    while (select_removals(load, is_unreferenced) && delete_bisecting(load, state, load->removal_subset, range))
        continue;
    if (reference && !state->blocker)
        state->blocker = error_new(ERROR_DESTINATION, RETRY_NEVER, NULL,
                                   "another row of table \"%s\" references the row through foreign key \"%s\"",
                                   load_get_root(load)->name.name, reference->name);
}

void delete_removed_rows(struct sql_load *load, struct removal_state *state)
{
    const struct index_range range = {-1, load->changes.count};
    if (!state->is_pending)
        return;
    error_free(state->blocker);
    state->blocker = NULL;
    if (load->writers->has_self_reference) {
        delete_with_self_reference(load, state, range);
    } else {
        delete_bisecting(load, state, load->removals->table, range);
        state->is_pending = state->blocker;
    }
}

void reject_blocked_removals(struct sql_load *load, const struct removal_state *state, struct change_stream *stream)
{
    struct sql_session *sql = &load->sql;
    const struct table *root = load_get_root(load);
    if (!state->is_pending || !state->blocker)
        return;
    /* A key may be staged twice: by its own removal, and as absent from its group. */
    struct span cells = sql_query(sql, "SELECT max(s." CHANGE_INDEX_COLUMN ") %s GROUP BY %s ORDER BY 1",
                                  format_join(load, load->removals->table, format_key_match(sql, root)),
                                  format_group_by(sql, root->key, "s"));
    const char *reason = sql_printf(sql, "a foreign key blocks the removal: %s", state->blocker->message);
    while (cells.len && !sql->err) {
        int64_t index = sql_next_int(&cells);
        sql_fail(sql, index >= 0
                          ? change_list_reject(&load->changes, index, stream, reason)
                          : error_new(ERROR_DESTINATION, RETRY_NEVER,
                                      "nothing was loaded: delete the referencing rows first, or use write: merge with "
                                      "mode: mirror, which rejects only the blocked removals and retries them",
                                      "%s", reason));
    }
}
