/* `render`: a workspace as values for the Helm chart. */
#include <libgen.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "runner/commands/model_selection.h"

#define FILE_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct renderer {
    const struct catalog *catalog;
    struct pool *pool;
    struct diagnostics diagnostics;
    size_t *groups; /* for each entry, the index of the first entry that dependsOn ties it to */
};

static void assign_groups(struct renderer *renderer)
{
    const struct catalog *catalog = renderer->catalog;
    size_t *groups = renderer->groups = pool_new(renderer->pool, catalog->count * sizeof(*groups));
    for (size_t i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = catalog->entries[i];
        groups[i] = i;
        for (size_t j = 0; entry->is_selected && j < entry->dependency_count; j++) {
            const struct catalog_entry *dependency = entry->dependencies[j];
            if (!dependency->is_selected)
                diagnostics_add(&renderer->diagnostics, node_get(entry->root, "dependsOn")->location,
                                "render the whole workspace", "the dependency \"%s\" is outside the directory",
                                dependency->name);
            size_t kept = MIN(groups[i], groups[dependency->index]);
            size_t replaced = MAX(groups[i], groups[dependency->index]);
            for (size_t k = 0; k <= i; k++)
                groups[k] = groups[k] == replaced ? kept : groups[k];
        }
    }
}

/* A recipe's own ${with:NAME} must pass through the model's interpolation unchanged. */
static void escape_references(struct pool *pool, struct node *node)
{
    struct buf escaped = {0};
    text_replace(&escaped, span_from_string(node->text), "${", "$${");
    node->text = buf_move_to_pool(pool, &escaped);
    for (size_t i = 0; i < node->count; i++)
        escape_references(pool, node->items[i]);
}

static void inline_recipe_file(struct renderer *renderer, const struct catalog_entry *entry, struct node *destination)
{
    const struct node *recipe = node_get(destination, "recipe");
    if (!recipe || recipe->kind != NODE_SCALAR || recipe_find(recipe->text) || strstr(recipe->text, "${"))
        return;
    const char *directory =
        recipe->directory ? recipe->directory : dirname(pool_copy_string(renderer->pool, entry->path));
    struct node *documents =
        node_load(renderer->pool, file_resolve(renderer->pool, directory, recipe->text), &renderer->diagnostics);
    if (documents && documents->count) {
        escape_references(renderer->pool, documents->items[0]);
        node_set(renderer->pool, destination, "recipe", documents->items[0]);
    }
}

/* Helm keeps a string intact, whereas it would rewrite the scalars of a map. */
static struct node *make_text(struct renderer *renderer, const struct node *tree)
{
    struct buf text = {0};
    node_write_yaml(&text, tree);
    return node_new_string(renderer->pool, tree->location, buf_move_to_pool(renderer->pool, &text));
}

static struct node *render_model(struct renderer *renderer, const struct catalog_entry *entry, bool names_connection)
{
    struct node *root = node_copy(renderer->pool, entry->root);
    struct node *destination = node_get(root, "destination");
    node_set(renderer->pool, root, "schedule", NULL);
    inline_recipe_file(renderer, entry, destination);
    if (names_connection)
        node_set(renderer->pool, destination, "connection",
                 node_new_string(renderer->pool, root->location, entry->destination_connection));
    return make_text(renderer, root);
}

/* Returns `name` + `suffix`, with a number added if `map` has that key. */
static const char *make_unique_key(struct pool *pool, const struct node *map, const char *name, const char *suffix)
{
    const char *key = pool_printf(pool, "%s%s", name, suffix);
    for (int number = 2; node_get_member(map, key); number++)
        key = pool_printf(pool, "%s-%d%s", name, number, suffix);
    return key;
}

static const char *make_file_name(struct pool *pool, const struct node *files, const char *model_name)
{
    /* A pod that has a model.yaml runs only that file. */
    char *stem = pool_printf(pool, "%.200s%s", model_name, strcmp(model_name, "model") == 0 ? "-1" : "");
    for (char *at = stem; *(at += strspn(at, FILE_NAME_CHARACTERS));)
        *at = '_';
    return make_unique_key(pool, files, stem, ".yaml");
}

/* Each model has its connection's keys. The connections stay as empty names, so that models still share a rate. */
static struct node *render_workspace(struct renderer *renderer, size_t group)
{
    struct pool *pool = renderer->pool;
    struct source_location location = renderer->catalog->entries[group]->root->location;
    struct node *files = node_new_map(pool, location);
    struct node *connections = node_new_map(pool, location);
    struct node *settings = node_new_map(pool, location);
    node_set(pool, files, WORKSPACE_FILE_NAME, settings);
    for (size_t i = group; i < renderer->catalog->count; i++) {
        const struct catalog_entry *entry = renderer->catalog->entries[i];
        if (renderer->groups[i] != group)
            continue;
        if (entry->destination_connection)
            node_set(pool, connections, entry->destination_connection, node_new_map(pool, location));
        node_set(pool, files, make_file_name(pool, files, entry->name),
                 render_model(renderer, entry, entry->destination_connection != NULL));
    }
    node_set(pool, settings, "connections", connections);
    node_set(pool, files, WORKSPACE_FILE_NAME, make_text(renderer, settings));
    return files;
}

static struct node *render_group(struct renderer *renderer, size_t group)
{
    const struct catalog_entry *first = renderer->catalog->entries[group];
    const struct node *schedule = NULL;
    size_t member_count = 0;
    for (size_t i = group; i < renderer->catalog->count; i++) {
        if (renderer->groups[i] != group)
            continue;
        const struct node *own = node_get(renderer->catalog->entries[i]->root, "schedule");
        member_count++;
        if (own && schedule && strcmp(own->text, schedule->text) != 0)
            diagnostics_add(&renderer->diagnostics, own->location,
                            "models tied by dependsOn share one CronJob: give them one schedule, or only one of them",
                            "schedule \"%s\" differs from \"%s\" at %s:%d", own->text, schedule->text,
                            schedule->location.file, schedule->location.line);
        schedule = schedule ? schedule : own;
    }
    struct node *values = node_new_map(renderer->pool, first->root->location);
    if (schedule)
        node_set(renderer->pool, values, "schedule",
                 node_new_string(renderer->pool, schedule->location, schedule->text));
    if (member_count == 1)
        node_set(renderer->pool, values, "model", render_model(renderer, first, false));
    else
        node_set(renderer->pool, values, "workspace", render_workspace(renderer, group));
    return values;
}

static void check_models(struct renderer *renderer)
{
    for (size_t i = 0; i < renderer->catalog->count; i++) {
        struct model model = {0};
        if (renderer->catalog->entries[i]->is_selected)
            catalog_read_model(renderer->catalog->entries[i], &model, NULL, 0, &renderer->diagnostics);
        model_check_placeholders(&model, &renderer->diagnostics);
        model_free(&model);
    }
}

/* `node` has only maps and strings. */
static void write_json(struct buf *out, const struct node *node)
{
    if (node->kind == NODE_SCALAR) {
        json_write_message(out, node->text);
        return;
    }
    buf_append_char(out, '{');
    for (size_t i = 0; i < node->count; i++) {
        json_write_key(out, node->items[i]->name);
        write_json(out, node->items[i]);
    }
    buf_append_char(out, '}');
}

static struct node *render_values(struct renderer *renderer)
{
    const struct catalog *catalog = renderer->catalog;
    struct node *models = node_new_map(renderer->pool, (struct source_location){0});
    struct node *values = node_new_map(renderer->pool, (struct source_location){0});
    for (size_t i = 0; i < catalog->count; i++) {
        if (renderer->groups[i] == i && catalog->entries[i]->is_selected)
            node_set(renderer->pool, models, make_unique_key(renderer->pool, models, catalog->entries[i]->name, ""),
                     render_group(renderer, i));
    }
    node_set(renderer->pool, values, "models", models);
    return values;
}

struct error *command_render(struct invocation *invocation)
{
    struct renderer renderer = {.catalog = &invocation->catalog, .pool = &invocation->pool};
    struct error *err = selection_load(invocation, NEEDS_SOURCE);
    if (err)
        return err;
    check_models(&renderer);
    assign_groups(&renderer);
    const struct node *values = renderer.diagnostics.count ? NULL : render_values(&renderer);
    err = diagnostics_to_error(&renderer.diagnostics);
    diagnostics_free(&renderer.diagnostics);
    if (!err && values) {
        (invocation->json ? write_json : node_write_yaml)(&invocation->out, values);
        buf_append_text(&invocation->out, invocation->json ? "\n" : "");
    }
    return err;
}
