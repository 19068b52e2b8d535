#include "drivers/source/file/column_map.h"

#define MISMATCH_HINT "list the columns that every file has in source.columns, or narrow source.url"

struct column_origin {
    const struct column *column; /* NULL: a dynamic row is searched by name */
    const struct cell *partition_cell;
    size_t index; /* in the file's rows, unless there is a `partition_cell` */
};

/* Files mostly agree in their column order, so `expected_index` is tried first. A file's own column hides a partition
 * column of the same name. */
static struct column_origin find_origin(const struct file_columns *file, const char *name, size_t expected_index)
{
    const struct schema *schema = &file->schema;
    int index = expected_index < schema->count && strcmp(schema->columns[expected_index].name, name) == 0
                    ? (int)expected_index
                    : column_find(schema->columns, schema->count, name);
    if (index >= 0)
        return (struct column_origin){&schema->columns[index], NULL, (size_t)index};
    if ((index = column_find(file->partitions.columns, file->partitions.count, name)) >= 0)
        return (struct column_origin){&file->partitions.columns[index], &file->partitions.cells[index], 0};
    return (struct column_origin){0};
}

static struct column copy_column(struct pool *pool, const struct column *column, const char *name)
{
    const struct column named = column_new(pool, name, column->type);
    struct column copy = *column;
    copy.name = named.name;
    copy.label = named.label;
    copy.native = column->native ? pool_copy_string(pool, column->native) : NULL;
    if (column->element) {
        struct column *element = pool_new(pool, sizeof(*element));
        *element = copy_column(pool, column->element, "element");
        copy.element = element;
    }
    return copy;
}

static struct error *new_unknown_column_error(const struct file_columns *file, const char *name)
{
    struct column_ref unused;
    struct error *cause = schema_resolve_column(&file->schema, "source.columns", name, &unused);
    struct error *err = error_new(ERROR_MODEL, RETRY_NEVER, cause->hint,
                                  "source.columns names the column \"%s\", which is not in %s", name, file->name);
    error_free(cause);
    return err;
}

static struct error *select_columns(struct column_map *map, const struct file_columns *file, struct column *columns)
{
    for (size_t i = 0; i < map->selection.count; i++) {
        const char *name = map->selection.items[i];
        const struct column *column = find_origin(file, name, i).column;
        if (!column && !file->schema.is_dynamic)
            return new_unknown_column_error(file, name);
        columns[map->schema.count++] =
            file->schema.is_dynamic ? column_new(&map->pool, name, TYPE_ANY) : copy_column(&map->pool, column, name);
    }
    return NULL;
}

struct error *column_map_init(struct column_map *map, struct names selection, const struct file_columns *file)
{
    const size_t capacity = selection.count + file->schema.count + file->partitions.count + 1;
    struct column *columns = pool_new(&map->pool, capacity * sizeof(*columns));
    map->selection = selection;
    map->first_file_name = pool_copy_string(&map->pool, file->name);
    map->origins = pool_new(&map->pool, capacity * sizeof(*map->origins));
    map->cells = pool_new(&map->pool, capacity * sizeof(*map->cells));
    map->schema = (struct schema){columns, 0, file->schema.is_dynamic && !selection.count};
    if (selection.count || map->schema.is_dynamic)
        return select_columns(map, file, columns);
    for (size_t i = 0; i < file->schema.count; i++)
        columns[map->schema.count++] = copy_column(&map->pool, &file->schema.columns[i], file->schema.columns[i].name);
    for (size_t i = 0; i < file->partitions.count; i++) {
        const struct column *column = &file->partitions.columns[i];
        if (find_origin(file, column->name, SIZE_MAX).partition_cell)
            columns[map->schema.count++] = copy_column(&map->pool, column, column->name);
    }
    return NULL;
}

static struct error *check_no_extra_columns(const struct column_map *map, const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool is_in_order = i < map->schema.count && map->origins[i].column == &columns[i];
        if (!is_in_order && column_find(map->schema.columns, map->schema.count, columns[i].name) < 0)
            return error_new(ERROR_SOURCE, RETRY_NEVER, MISMATCH_HINT, "%s has the column \"%s\", which %s lacks",
                             map->file->name, columns[i].name, map->first_file_name);
    }
    return NULL;
}

static struct error *check_origin(const struct column_map *map, const struct column *expected,
                                  const struct column *actual)
{
    if (!actual)
        return error_new(ERROR_SOURCE, RETRY_NEVER, MISMATCH_HINT, "%s lacks the column \"%s\", which %s has",
                         map->file->name, expected->name, map->first_file_name);
    if (expected->type == actual->type || expected->type == TYPE_ANY || actual->type == TYPE_ANY)
        return NULL;
    return error_new(ERROR_SOURCE, RETRY_NEVER, "leave it out with source.columns, or narrow source.url",
                     "the column \"%s\" is of type %s in %s, and of type %s in %s", expected->name,
                     type_get_name(actual->type), map->file->name, type_get_name(expected->type), map->first_file_name);
}

struct error *column_map_bind(struct column_map *map, const struct file_columns *file)
{
    struct error *err = NULL;
    map->file = file;
    map->is_identity = map->schema.is_dynamic ? !file->partitions.count : !file->schema.is_dynamic;
    for (size_t i = 0; !err && i < map->schema.count; i++) {
        const struct column_origin origin = map->origins[i] = find_origin(file, map->schema.columns[i].name, i);
        map->is_identity &= !origin.partition_cell && origin.index == i;
        if (!file->schema.is_dynamic)
            err = check_origin(map, &map->schema.columns[i], origin.column);
    }
    if (err || map->selection.count || map->schema.is_dynamic ||
        (err = check_no_extra_columns(map, file->schema.columns, file->schema.count)))
        return err;
    return check_no_extra_columns(map, file->partitions.columns, file->partitions.count);
}

static struct error *add_partitions(struct column_map *map, const struct row *in, struct row *out)
{
    const struct row *const parts[] = {in, &map->file->partitions};
    struct error *err = NULL;
    dynamic_row_begin(&map->builder);
    for (size_t part = 0; part < COUNT(parts); part++) {
        for (size_t i = 0; !err && i < parts[part]->count; i++) {
            const struct column *column = &parts[part]->columns[i];
            if (parts[part] == in || column_find(in->columns, in->count, column->name) == -1)
                err = dynamic_row_add(&map->builder, span_from_string(column->name), column->type,
                                      &parts[part]->cells[i]);
        }
    }
    dynamic_row_end(&map->builder, out);
    return err;
}

struct error *column_map_apply(struct column_map *map, const struct row *in, struct row *out)
{
    if (map->schema.is_dynamic) {
        *out = *in;
        return map->is_identity ? NULL : add_partitions(map, in, out);
    }
    *out = (struct row){map->schema.columns, map->is_identity ? in->cells : map->cells, map->schema.count};
    for (size_t i = 0; !map->is_identity && i < map->schema.count; i++) {
        const struct column_origin *origin = &map->origins[i];
        int index = origin->partition_cell ? -1 : (int)origin->index;
        if (map->file->schema.is_dynamic)
            index = column_find(in->columns, in->count, map->schema.columns[i].name);
        map->cells[i] = index >= 0               ? in->cells[index]
                        : origin->partition_cell ? *origin->partition_cell
                                                 : (struct cell){.kind = CELL_NULL};
    }
    return NULL;
}

void column_map_free(struct column_map *map)
{
    dynamic_row_free(&map->builder);
    pool_free(&map->pool);
}
