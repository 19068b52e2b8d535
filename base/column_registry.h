/* The column names of a dynamic schema, indexed in order of first appearance. */
#pragma once

#include "base/error.h"
#include "base/name_set.h"

#define COLUMN_REGISTRY_MAX 16384 /* a spreadsheet's column limit, which exceeds that of every database */

/* A zeroed registry is empty. */
struct column_registry {
    struct pool pool;
    struct span *names; /* each is also NUL-terminated */
    size_t count;
    struct name_set lookup;
};

/* Sets `*index` to the index of `name`, which is copied if it is new. Past COLUMN_REGISTRY_MAX it is an ERROR_LIMIT. */
struct error *column_registry_add(struct column_registry *registry, struct span name, size_t *index);
void column_registry_free(struct column_registry *registry);
