/* The reading functions that S3, GCS and Azure share. `storage` is a struct object_client. */
#pragma once

#include "drivers/storage/object_client.h"

/* The request and the element names of a paginated listing. */
struct object_listing {
    const char *query;
    const char *marker_parameter;
    const char *root_element;
    const char *marker_element;
    const char *entry_element;
    const char *path_element;
    const char *size_element;
    const char *version_element;
};

struct error *object_stat(struct storage *storage, const char *path, struct pool *pool, struct storage_object *object);
struct error *object_list(struct storage *storage, const struct object_listing *listing, const char *prefix,
                          int max_depth, storage_list_callback *callback, void *context);
struct error *object_open_reader(struct storage *storage, const struct storage_object *object,
                                 struct storage_reader **out);

/* Tests the endpoint, the bucket and the credentials by reading the first byte of `upload->path`, if it exists. */
struct error *object_check_access(struct storage *storage, const struct storage_upload *upload);
