#include "base/column_registry.h"

#include <stdlib.h>

struct error *column_registry_add(struct column_registry *registry, struct span name, size_t *index)
{
    if (name_set_find(&registry->lookup, name, index))
        return NULL;
    if (registry->count == COLUMN_REGISTRY_MAX)
        return error_new(ERROR_LIMIT, RETRY_NEVER,
                         "declare the columns with `project`, or do not flatten objects whose keys are unbounded",
                         "the rows have more than %d different columns between them", COLUMN_REGISTRY_MAX);
    const struct span copy = {pool_copy(&registry->pool, name.data, name.len), name.len};
    registry->names = mem_grow(registry->names, registry->count, sizeof(*registry->names));
    registry->names[registry->count++] = copy;
    *index = name_set_add(&registry->lookup, copy);
    return NULL;
}

void column_registry_free(struct column_registry *registry)
{
    name_set_free(&registry->lookup);
    pool_free(&registry->pool);
    free(registry->names);
    *registry = (struct column_registry){0};
}
