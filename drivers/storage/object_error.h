/* Turns an object store's error response into an error with a hint. */
#pragma once

#include "drivers/storage/object_client.h"

/* `region_header` is the response's x-amz-bucket-region, or NULL. */
struct error *object_new_response_error(const struct object_client *client, const struct object_request *request,
                                        const char *region_header) NEVER_NULL;
