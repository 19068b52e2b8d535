#include "runner/commands/init_workspace.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "runner/commands/table_inspector.h"

struct table {
    const char *name;
    size_t *parents; /* indexes of the tables that this one references */
    size_t parent_count;
    enum { TABLE_UNVISITED, TABLE_ON_STACK, TABLE_VISITED } state;
    const char *path;
    const char *yaml;
};

struct table_list {
    struct pool *pool;
    struct table *items;
    size_t count;
};

/* Returns `tables->count` if there is no table `name`. */
static size_t find_table(const struct table_list *tables, struct span name)
{
    size_t index = 0;
    while (index < tables->count && !span_equal(span_from_string(tables->items[index].name), name))
        index++;
    return index;
}

static int compare_tables(const void *left, const void *right)
{
    return strcmp(((const struct table *)left)->name, ((const struct table *)right)->name);
}

/* `rows` holds pairs of a table and a table that it references. */
static void parse_tables(struct table_list *tables, struct span rows)
{
    for (struct unpack in = unpack_from_span(rows); in.remaining; unpack_span(&in)) {
        struct span name = unpack_span(&in);
        if (find_table(tables, name) < tables->count)
            continue;
        tables->items = mem_grow(tables->items, tables->count, sizeof(*tables->items));
        tables->items[tables->count++] = (struct table){.name = pool_copy(tables->pool, name.data, name.len)};
    }
    if (!tables->count)
        return;
    qsort(tables->items, tables->count, sizeof(*tables->items), compare_tables);
    for (struct unpack in = unpack_from_span(rows); in.remaining;) {
        struct table *table = &tables->items[find_table(tables, unpack_span(&in))];
        size_t parent = find_table(tables, unpack_span(&in));
        bool is_new = parent < tables->count;
        for (size_t i = 0; i < table->parent_count; i++)
            is_new &= table->parents[i] != parent;
        if (is_new) {
            table->parents = mem_grow(table->parents, table->parent_count, sizeof(*table->parents));
            table->parents[table->parent_count++] = parent;
        }
    }
}

/* Drops each foreign key that closes a cycle, including a self-reference, because dependsOn allows none. */
static void break_cycles(struct table_list *tables, struct table *table)
{
    size_t count = 0;
    table->state = TABLE_ON_STACK;
    for (size_t i = 0; i < table->parent_count; i++) {
        struct table *parent = &tables->items[table->parents[i]];
        if (parent->state == TABLE_UNVISITED)
            break_cycles(tables, parent);
        if (parent->state == TABLE_VISITED)
            table->parents[count++] = table->parents[i];
    }
    table->parent_count = count;
    table->state = TABLE_VISITED;
}

static const char *make_path(struct pool *pool, const char *directory, const char *table)
{
    bool is_reserved = strcmp(table, "spillway") == 0 || strcmp(table, "kustomization") == 0 || *table == '.';
    char *stem = pool_printf(pool, "%s%s", is_reserved ? "table-" : "", table);
    for (char *slash; (slash = strchr(stem, '/'));)
        *slash = '_';
    return pool_printf(pool, "%s/%s.yaml", directory, stem);
}

static bool has_supported_key(const struct model_template *template)
{
    for (size_t i = 0; i < template->key.count; i++) {
        int index = column_find(template->schema->columns, template->schema->count, template->key.items[i]);
        if (index < 0)
            return false;
        struct error *err =
            key_check_type(&(struct column_ref){template->key.items[i], index, template->schema->columns[index].type});
        bool is_supported = !err;
        error_free(err);
        if (!is_supported)
            return false;
    }
    return true;
}

static struct error *make_model_text(const struct table_list *tables, struct table *table,
                                     const struct model_template *base)
{
    struct table_inspector inspector = {0};
    struct model_template template = *base;
    template.name = template.table = table->name;
    struct error *err = table_inspector_describe(&inspector, &template);
    if (!err) {
        struct names parents = {pool_new(tables->pool, table->parent_count * sizeof(const char *)),
                                table->parent_count};
        for (size_t i = 0; i < parents.count; i++)
            parents.items[i] = tables->items[table->parents[i]].name;
        if (!has_supported_key(&template))
            template.key.count = 0;
        struct buf text = {0};
        model_template_write_copy(&text, &template, parents);
        table->yaml = buf_move_to_pool(tables->pool, &text);
    }
    table_inspector_close(&inspector);
    return err;
}

static struct error *check_paths_are_new(const struct table_list *tables, const char *workspace_path)
{
    for (size_t i = 0; i <= tables->count; i++) {
        const char *path = i < tables->count ? tables->items[i].path : workspace_path;
        if (access(path, F_OK) == 0)
            return error_new(ERROR_USAGE, RETRY_NEVER, "name a new directory with --output", "%s already exists", path);
    }
    return NULL;
}

static struct error *write_files(struct invocation *invocation, const struct table_list *tables,
                                 struct model_template template)
{
    const char *directory = invocation->flags[FLAG_OUTPUT];
    const char *workspace_path = pool_printf(tables->pool, "%s/" WORKSPACE_FILE_NAME, directory);
    struct error *err = check_paths_are_new(tables, workspace_path);
    if (err)
        return err;
    struct buf text = {0};
    template.omits_password = true;
    model_template_write_workspace(&text, &template);
    (void)file_make_shared_parents(workspace_path); /* create_output_file reports a failure */
    err = create_output_file(workspace_path, buf_get_span(&text));
    buf_free(&text);
    for (size_t i = 0; !err && i < tables->count; i++)
        err = create_output_file(tables->items[i].path, span_from_string(tables->items[i].yaml));
    if (!err)
        log_info("wrote %zu models; provide the secrets that %s names, then try spillway run %s", tables->count,
                 workspace_path, directory);
    return err;
}

static void write_result_json(struct buf *out, const struct table_list *tables)
{
    buf_append_text(out, "{\"models\":[");
    for (size_t i = 0; i < tables->count; i++) {
        buf_append_text(out, i ? ",{" : "{");
        json_put_text(out, "model", tables->items[i].name);
        json_put_text(out, "file", tables->items[i].path);
        buf_append_char(out, '}');
    }
    buf_append_text(out, "]}\n");
}

struct error *init_workspace(struct invocation *invocation, const struct model_template *base)
{
    struct table_list tables = {.pool = &invocation->pool};
    struct table_inspector inspector = {0};
    struct buf sql = {0};
    struct buf rows = {0};
    base->source->build_tables_query(&sql);
    struct error *err = table_inspector_query(&inspector, base, buf_get_string(&sql), &rows);
    table_inspector_close(&inspector);
    if (!err)
        parse_tables(&tables, buf_get_span(&rows));
    if (!err && !tables.count)
        err = error_new(ERROR_SOURCE, RETRY_NEVER, "check the URL's database, and that its user may select from tables",
                        "the source has no table");
    for (size_t i = 0; !err && i < tables.count; i++) {
        struct table *table = &tables.items[i];
        if (table->state == TABLE_UNVISITED)
            break_cycles(&tables, table);
        table->path = make_path(tables.pool, invocation->flags[FLAG_OUTPUT], table->name);
        err = make_model_text(&tables, table, base);
    }
    if (!err && !(err = write_files(invocation, &tables, *base)) && invocation->json)
        write_result_json(&invocation->out, &tables);
    for (size_t i = 0; i < tables.count; i++)
        free(tables.items[i].parents);
    free(tables.items);
    buf_free(&sql);
    buf_free(&rows);
    return err;
}
