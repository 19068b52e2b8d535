#include "drivers/destination/table/layout.h"

#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"

#define SYSTEM_NAME_HINT "rename it in the query; for scd2, validFrom and validTo rename Spillway's own"

static void field_list_add(struct field_list *list, struct field *field)
{
    list->items = mem_grow(list->items, list->count, sizeof(*list->items));
    list->items[list->count++] = field;
}

struct field_list field_list_filter(struct pool *pool, struct field_list fields,
                                    bool (*predicate)(const struct field *field))
{
    struct field_list result = {pool_new(pool, (fields.count + 1) * sizeof(*result.items)), 0};
    for (int is_system = 0; is_system <= 1; is_system++) {
        for (size_t i = 0; i < fields.count; i++) {
            if ((fields.items[i]->role != ROLE_DATA) == is_system && predicate(fields.items[i]))
                result.items[result.count++] = fields.items[i];
        }
    }
    return result;
}

static bool is_stored(const struct field *field)
{
    return field->stored;
}

struct field_list table_get_stored_fields(struct pool *pool, const struct table *table)
{
    return field_list_filter(pool, table->fields, is_stored);
}

bool table_is_column_bound(const struct table *table, const struct stored_column *column)
{
    for (size_t i = 0; i < table->fields.count; i++) {
        if (table->fields.items[i]->stored == column)
            return true;
    }
    return false;
}

static void bind_field(const struct table *table, struct field *field, int (*compare)(const char *, const char *))
{
    for (size_t i = 0; !field->stored && !field->child && i < table->column_count; i++) {
        const struct stored_column *column = &table->columns[i];
        if (compare(field->declared.name, column->name) == 0 && !table_is_column_bound(table, column))
            field->stored = column;
    }
}

void table_bind_fields(struct table *table)
{
    for (size_t i = 0; i < table->fields.count; i++)
        table->fields.items[i]->stored = NULL;
    for (size_t i = 0; i < table->fields.count; i++)
        bind_field(table, table->fields.items[i], strcmp);
    for (size_t i = 0; i < table->fields.count; i++)
        bind_field(table, table->fields.items[i], strcasecmp);
}

static struct table *find_child(const struct layout *layout, const struct table *parent, const char *array)
{
    for (size_t i = 1; i < layout->count; i++) {
        if (layout->tables[i]->parent == parent && strcasecmp(layout->tables[i]->array, array) == 0)
            return layout->tables[i];
    }
    return NULL;
}

struct error *layout_get_field(struct layout *layout, struct table *table, struct span name, struct field **field)
{
    size_t index = 0;
    struct error *err = column_registry_add(&table->names, name, &index);
    if (err)
        return err;
    if (index == table->fields.count) {
        struct field *created = pool_new(&layout->pool, sizeof(*created));
        created->declared.name = table->names.names[index].data;
        created->child = find_child(layout, table, created->declared.name);
        created->tag = hash_combine(created->child != NULL, name) << 8;
        created->is_optional = true;
        field_list_add(&table->fields, created);
        bind_field(table, created, strcasecmp);
    }
    *field = table->fields.items[index];
    if (!name.len || strlen((*field)->declared.name) != name.len)
        return error_new(ERROR_DATA, RETRY_NEVER, "declare the columns with `project`, or leave that value as JSON",
                         "a column for table \"%s\" has a name that is empty or holds a NUL", table->name.name);
    if ((*field)->role != ROLE_DATA)
        return error_new(ERROR_MODEL, RETRY_NEVER, SYSTEM_NAME_HINT,
                         "column \"%s\" has the name of one that Spillway fills in table \"%s\"",
                         (*field)->declared.name, table->name.name);
    return NULL;
}

static struct error *add_system_field(struct layout *layout, struct table *table, enum field_role role,
                                      const char *name, enum type type)
{
    struct field *field = NULL;
    struct error *err = layout_get_field(layout, table, span_from_string(name), &field);
    if (!err) {
        *field = (struct field){.declared = {.name = field->declared.name, .type = type}, .role = role};
        table->by_role[role] = field;
    }
    return err;
}

static void add_to_key(struct table *table, struct field *field)
{
    field->is_key = true;
    field_list_add(&table->key, field);
}

static struct table *add_table(struct layout *layout, struct table_name name)
{
    struct table *table = pool_new(&layout->pool, sizeof(*table));
    table->name = name;
    layout->tables = mem_grow(layout->tables, layout->count, sizeof(*layout->tables));
    return layout->tables[layout->count++] = table;
}

static void add_path(struct layout *layout, const char *path)
{
    struct table *parent = layout->tables[0];
    for (size_t len = 0; *path; path += len + (path[len] == '.')) {
        len = strcspn(path, ".");
        const char *array = pool_copy(&layout->pool, path, len);
        struct table *child = find_child(layout, parent, array);
        if (!child) {
            const char *name = pool_printf(&layout->pool, "%s__%s", parent->name.name, array);
            child = add_table(layout, (struct table_name){parent->name.schema, name});
            child->parent = parent;
            child->array = array;
        }
        parent = child;
    }
}

static struct error *link_child(struct layout *layout, struct table *child, const struct destination_settings *settings)
{
    struct error *err = NULL;
    for (size_t i = 1; layout->tables[i] != child; i++) {
        if (strcasecmp(layout->tables[i]->name.name, child->name.name) == 0)
            return error_new(ERROR_MODEL, RETRY_NEVER, "rename one of the arrays in the query",
                             "two of destination.childTables would both be table \"%s\"", child->name.name);
    }
    if (!child->parent->parent)
        err =
            schema_resolve_column(&settings->schema, "destination.childTables", child->array, &(struct column_ref){0});
    if (err || (err = add_system_field(layout, child, ROLE_ROW_ID, "_row_id", TYPE_UUID)) ||
        (err = add_system_field(layout, child, ROLE_ROOT_ID, "_root_id", TYPE_UUID)) ||
        (err = add_system_field(layout, child, ROLE_PARENT_ID, "_parent_id", TYPE_UUID)) ||
        (err = add_system_field(layout, child, ROLE_POSITION, "_position", TYPE_INT)))
        return err;
    add_to_key(child, child->by_role[ROLE_ROOT_ID]);
    add_to_key(child, child->by_role[ROLE_ROW_ID]);
    return NULL;
}

static struct error *add_key_field(struct layout *layout, const char *name, struct field **field)
{
    struct error *err = layout_get_field(layout, layout->tables[0], span_from_string(name), field);
    if (err)
        return err;
    (*field)->is_optional = false;
    return !(*field)->child ? NULL
                            : error_new(ERROR_MODEL, RETRY_NEVER, "take it out of destination.childTables",
                                        "column \"%s\" is part of a key, so it cannot be a child table", name);
}

static struct error *add_columns(struct layout *layout, const struct table_config *config,
                                 const struct destination_settings *settings)
{
    struct table *root = layout->tables[0];
    const struct schema *schema = &settings->schema;
    struct field **declared = pool_new(&layout->pool, (schema->count + 1) * sizeof(*declared));
    struct field *field = NULL;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < schema->count; i++) {
        if (!(err = layout_get_field(layout, root, span_from_string(schema->columns[i].name), &declared[i]))) {
            declared[i]->declared = schema->columns[i];
            declared[i]->is_optional =
                schema->is_dynamic && (schema->columns[i].type == TYPE_ANY || schema->columns[i].type == TYPE_JSON);
        }
    }
    layout->static_fields = schema->is_dynamic ? NULL : declared;
    for (size_t i = 0; !err && i < settings->key_count; i++) {
        if (!(err = add_key_field(layout, settings->key[i].name, &field)))
            add_to_key(root, field);
    }
    for (size_t i = 0; !err && i < config->merge_key.count; i++) {
        struct column_ref column;
        if (!(err = schema_resolve_column(schema, "destination.mergeKey", config->merge_key.items[i], &column)) &&
            !(err = add_key_field(layout, column.name, &field)) && !field->is_group_key) {
            field->is_group_key = true;
            field_list_add(&layout->group, field);
        }
    }
    return err;
}

struct error *layout_init(struct layout *layout, const struct table_config *config,
                          const struct destination_settings *settings)
{
    struct table *root = add_table(layout, config->target);
    for (size_t i = 0; i < config->child_tables.count; i++)
        add_path(layout, config->child_tables.items[i]);
    struct error *err = layout->count > 1 ? add_system_field(layout, root, ROLE_ROW_ID, "_row_id", TYPE_UUID) : NULL;
    if (!err && config->write == WRITE_SCD2 &&
        !(err = add_system_field(layout, root, ROLE_VALID_FROM, config->valid_from, TYPE_INSTANT)))
        err = add_system_field(layout, root, ROLE_VALID_TO, config->valid_to, TYPE_INSTANT);
    for (size_t i = 1; !err && i < layout->count; i++)
        err = link_child(layout, layout->tables[i], settings);
    return err ? err : add_columns(layout, config, settings);
}

bool layout_has_columns(const struct layout *layout)
{
    const struct field_list fields = layout->tables[0]->fields;
    for (size_t i = 0; i < fields.count; i++) {
        if (fields.items[i]->kinds)
            return true;
    }
    return layout->static_fields;
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        column_registry_free(&layout->tables[i]->names);
        free(layout->tables[i]->fields.items);
        free(layout->tables[i]->key.items);
    }
    free(layout->tables);
    free(layout->group.items);
    pool_free(&layout->pool);
}
