/* Turns a model's `query` into SQL: reads {file: PATH}, and resolves {dbt: NAME}, ref() and source(). */
#pragma once

#include "runner/model/dbt_manifest.h"
#include "runner/model/workspace.h"

struct query_resolver {
    struct pool *pool;
    struct diagnostics *diagnostics;
    const struct workspace *workspace;
    struct dbt_manifest *manifest; /* loaded from the workspace's path when a query first needs it */
};

/* Replaces the `query` of `model` with a scalar, which is marked unresolved after an error. */
void query_resolve(const struct query_resolver *resolver, struct node *model);

/* For a command that does not read the source: marks a `query` that is a map as unresolved. */
void query_skip(struct node *model);
