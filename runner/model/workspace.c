#include "runner/model/workspace.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "runner/model/interpolate.h"

#define LAYER_COUNT 3

const struct option_def workspace_options[] = {
    {"connections", OPT_MAP, .offset = offsetof(struct workspace, connections),
     .help = "Named sets of the keys of a `source`, `destination` or `state`."},
    {"defaults", OPT_MAP, .offset = offsetof(struct workspace, defaults),
     .help = "Keys that every model inherits. A model overrides them key by key, and unsets one with null."},
    {"dbt.manifest", OPT_PATH, .offset = offsetof(struct workspace, manifest_path),
     .help = "dbt's `manifest.json`, for `ref()`, `source()` and `query: {dbt: NAME}`."},
    {0},
};

/* Any user can create a file in a directory such as /tmp, and must not thereby configure another user's models. */
static bool is_trusted(const char *directory, const struct stat *file)
{
    struct stat info;
    return file->st_uid == geteuid() || file->st_uid == 0 || (stat(directory, &info) == 0 && !(info.st_mode & S_ISVTX));
}

static const char *make_relative(const char *path)
{
    char current[PATH_MAX];
    size_t len = getcwd(current, sizeof(current)) ? strlen(current) : 0;
    return len && strncmp(path, current, len) == 0 && path[len] == '/' ? path + len + 1 : path;
}

const char *workspace_find_file(struct pool *pool, const char *directory)
{
    char absolute[PATH_MAX];
    if (!realpath(directory, absolute))
        return NULL;
    for (char *at = absolute;; at = dirname(at)) {
        bool is_root = strcmp(at, "/") == 0;
        const char *path = pool_printf(pool, "%s/" WORKSPACE_FILE_NAME, is_root ? "" : at);
        struct stat info;
        if (stat(path, &info) == 0 && is_trusted(at, &info))
            return make_relative(path);
        if (is_root)
            return NULL;
    }
}

static void set_directory(struct node *node, const char *directory)
{
    node->directory = directory;
    for (size_t i = 0; i < node->count; i++)
        set_directory(node->items[i], directory);
}

void workspace_read(struct workspace *workspace, struct pool *pool, const struct node *documents, const char *secrets)
{
    struct diagnostics *diagnostics = &workspace->diagnostics;
    workspace->is_unparsable = !documents;
    if (!documents || !documents->count)
        return;
    if (documents->count > 1)
        diagnostics_add(diagnostics, documents->items[1]->location, "merge the documents",
                        "a second document starts here");
    struct node *root = documents->items[0];
    struct options_reader reader = {
        .pool = pool, .diagnostics = diagnostics, .directory = dirname(pool_copy_string(pool, workspace->path))};
    set_directory(root, reader.directory);
    struct node *manifest = node_get(root, "dbt.manifest");
    if (manifest) {
        interpolate_tree(&(struct interpolator){pool, diagnostics, secrets}, manifest, false);
        workspace->manifest_location = manifest->location;
    }
    options_read(&reader, workspace_options, root, "", workspace);
    for (size_t i = 0; workspace->connections && i < workspace->connections->count; i++) {
        const struct node *connection = workspace->connections->items[i];
        if (connection->kind != NODE_MAP)
            diagnostics_add(diagnostics, connection->key_location,
                            strstr(connection->text, NO_BREAK_SPACE) ? NO_BREAK_HINT : "write it as NAME: {url: ...}",
                            "connections.%s must be a map of keys", connection->name);
    }
}

static void report_unknown_connection(const struct workspace *workspace, struct pool *pool, const struct node *name,
                                      struct diagnostics *diagnostics)
{
    const char *nearest = NULL;
    for (size_t i = 0; workspace->connections && i < workspace->connections->count; i++)
        text_find_nearest(name->text, workspace->connections->items[i]->name, &nearest);
    const char *hint = nearest ? pool_printf(pool, "did you mean \"%s\"?", nearest)
                       : workspace->path
                           ? pool_printf(pool, "define it under connections in %s", workspace->path)
                           : "write a map of keys, or define the connection in a spillway.yaml in or above the model's "
                             "directory";
    diagnostics_add(diagnostics, name->location, hint, "unknown connection \"%s\"", name->text);
}

/* Returns the connection's keys. An unknown one gets an unresolved URL, which suppresses errors that would follow. */
static const struct node *get_connection(const struct workspace *workspace, struct pool *pool, const struct node *name,
                                         struct diagnostics *diagnostics)
{
    const struct node *connection = node_get_member(workspace->connections, name->text);
    if (connection && connection->kind == NODE_MAP)
        return connection;
    if (!connection)
        report_unknown_connection(workspace, pool, name, diagnostics);
    struct node *url = node_new_string(pool, name->location, "?");
    struct node *placeholder = node_new_map(pool, name->location);
    url->is_unresolved = true;
    node_set(pool, placeholder, "url", url);
    return placeholder;
}

/* Removes the connection's name from `section`, which is then a map. Returns that name's node, or NULL. */
static const struct node *extract_connection_name(struct pool *pool, struct node *section)
{
    /* A URL in place of the map is no name, and gets the option's own error. */
    if (!node_is_null(section) && section->kind == NODE_SCALAR && !strchr(section->text, ':')) {
        const struct node *name = node_copy(pool, section);
        section->kind = NODE_MAP;
        section->text = section->redacted_text = "";
        return name;
    }
    const struct node *name = node_get_member(section, "connection");
    if (name)
        node_set(pool, section, "connection", NULL);
    return name;
}

struct merged_model workspace_merge_model(const struct workspace *workspace, struct pool *pool,
                                          const struct node *outer_defaults, const struct node *model,
                                          struct diagnostics *diagnostics)
{
    static const char *const sections[] = {"source", "destination", "state"};
    struct node *layers[LAYER_COUNT] = {node_copy(pool, outer_defaults), node_copy(pool, workspace->defaults),
                                        node_copy(pool, model)};
    struct node *connections[LAYER_COUNT] = {0}; /* each is merged just below the layer that names it */
    struct merged_model merged = {0};
    for (size_t i = 0; i < COUNT(sections); i++) {
        const struct node *name = NULL;
        size_t naming_layer = 0;
        for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
            const struct node *found = extract_connection_name(pool, node_get_member(layers[layer], sections[i]));
            name = found ? found : name;
            naming_layer = found ? layer : naming_layer;
        }
        if (!name || node_is_null(name))
            continue;
        if (!connections[naming_layer])
            connections[naming_layer] = node_new_map(pool, name->location);
        node_set(pool, connections[naming_layer], sections[i], get_connection(workspace, pool, name, diagnostics));
        if (strcmp(sections[i], "destination") == 0)
            merged.destination_connection = name->text;
    }
    for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
        merged.root = node_apply_defaults(pool, merged.root, connections[layer]);
        merged.root = node_apply_defaults(pool, merged.root, layers[layer]);
    }
    return merged;
}
