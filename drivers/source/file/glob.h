/* Finds the objects that source.url names. */
#pragma once

#include "drivers/storage/config.h"

#define GLOB_OBJECTS_MAX 100000

/* A zeroed list is empty. */
struct object_list {
    struct storage_object *items; /* sorted by path */
    size_t count;
    struct pool pool;
};

/* Finding no object is an error. */
struct error *glob_find_objects(struct storage *storage, const struct storage_config *config, struct object_list *list);
void object_list_free(struct object_list *list);
