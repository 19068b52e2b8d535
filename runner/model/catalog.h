/* The models that a command's arguments name: files, directories, chart values and manifests. */
#pragma once

#include "runner/model/dbt_manifest.h"
#include "runner/model/model.h"
#include "runner/model/workspace.h"

struct catalog_entry {
    const char *name;  /* as written; the file's name if the model has none */
    const char *path;  /* of the file that holds the model */
    struct node *root; /* with defaults, connections and the query resolved; not interpolated; NULL if unparsable */
    const struct workspace *workspace;
    const char *destination_connection;
    bool is_standalone; /* an argument names its file, so the models that it depends on may be absent */
    bool is_requested;  /* false for the rest of a workspace of which an argument names a subdirectory */
    bool is_selected;
    bool lacks_namespace; /* see embedded_model */
    struct catalog_entry **dependencies;
    size_t dependency_count;
    size_t index; /* in catalog.entries */
    struct diagnostics diagnostics;
};

struct catalog_request {
    struct names paths;
    struct names selectors; /* globs of names, or tag:GLOB; with none, every model is selected */
    const char *tenant;     /* overrides state.tenant; may be NULL */
    const char *secrets;
    bool skips_queries; /* SQL files and the dbt manifest are not read */
};

/* A zeroed struct is empty. */
struct catalog {
    struct pool pool;
    struct catalog_entry **entries; /* each after its dependencies, and otherwise in the order of their paths */
    size_t count;
    size_t selected_count;
    bool is_single_file;            /* the only argument is one model's file */
    struct diagnostics diagnostics; /* those that belong to no entry */
    struct workspace **workspaces;
    size_t workspace_count;
    struct cached_manifest *manifests;
    size_t manifest_count;
};

/* Replaces the content of `catalog`. A dbt manifest that has not changed since the previous call is not parsed again.
 * An invalid model is no error: it has diagnostics. The error is for a selector that matches nothing. */
struct error *catalog_load(struct catalog *catalog, const struct catalog_request *request);
void catalog_free(struct catalog *catalog);

/* Reads `entry` into a zeroed `model`, which does not depend on the catalog afterwards. Free it after an error too. */
void catalog_read_model(const struct catalog_entry *entry, struct model *model, const char *secrets,
                        enum model_needs needs, struct diagnostics *diagnostics);
