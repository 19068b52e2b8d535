/* The relation names in a dbt manifest.json. */
#pragma once

#include <sys/stat.h>

#include "base/yaml_node.h"

/* An index of the file. A zeroed struct is empty. */
struct dbt_manifest {
    struct pool pool;
    struct stat file_info; /* of the file that was indexed */
    const char *project;
    struct dbt_relation *relations;
    size_t count;
};

/* The arguments of ref() or source(). */
struct dbt_reference {
    bool is_source;
    const char *qualifier; /* the source's name; for ref(), a package or NULL */
    const char *name;
    const char *version; /* NULL selects the latest */
};

/* Indexes the file at `path`, unless `manifest` already indexes that version of it. Returns why it failed, or NULL. */
const char *dbt_manifest_load(struct dbt_manifest *manifest, const char *path);
void dbt_manifest_free(struct dbt_manifest *manifest);

/* Returns the relation's quoted SQL name, or NULL after adding a diagnostic at `location`. */
const char *dbt_manifest_resolve(const struct dbt_manifest *manifest, const struct dbt_reference *reference,
                                 struct source_location location, struct diagnostics *diagnostics);
