/* spillway.yaml: the connections, defaults and dbt manifest that the models of a directory share. */
#pragma once

#include "base/options.h"

#define WORKSPACE_FILE_NAME "spillway.yaml"

/* A zeroed struct is the workspace of a model that has no spillway.yaml. */
struct workspace {
    const char *path; /* of spillway.yaml */
    const struct node *connections;
    const struct node *defaults;
    const char *manifest_path;
    struct source_location manifest_location;
    const struct node *files; /* for a workspace in a ConfigMap: the text of each file by its name; else NULL */
    bool is_unparsable;
    struct diagnostics diagnostics; /* they apply to each of its models */
};

extern const struct option_def workspace_options[];

/* Returns the path of the nearest spillway.yaml in or above `directory`, or NULL. */
const char *workspace_find_file(struct pool *pool, const char *directory);

/* Reads `documents`, the result of parsing `workspace->path`, which is NULL after a syntax error. */
void workspace_read(struct workspace *workspace, struct pool *pool, const struct node *documents, const char *secrets);

struct merged_model {
    struct node *root;
    const char *destination_connection; /* NULL if the destination names none */
};

/* Merges `outer_defaults` (which may be NULL), the workspace's defaults and `model`, in rising precedence, and replaces
 * each connection's name with its keys. */
struct merged_model workspace_merge_model(const struct workspace *workspace, struct pool *pool,
                                          const struct node *outer_defaults, const struct node *model,
                                          struct diagnostics *diagnostics);
