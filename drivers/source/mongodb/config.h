/* The `source` section of a MongoDB model. */
#pragma once

#include "drivers/client/connection_config.h"
#include "drivers/source/mongodb/library.h"

struct mongo_config {
    struct connection_config connection;
    const char *database;
    const char *collection;
    const char *index;
    const struct node *filter;
    const struct node *pipeline;

    struct span query; /* `filter` or `pipeline` as BSON; else an empty document */
};

extern const struct option_def mongo_options[];

void mongo_check(struct options_reader *reader, const struct node *section, void *config);

/* Returns the URL with the password, the CA file and the TLS default applied; not the client certificate. */
mongoc_uri_t *mongo_build_uri(const struct mongo_config *config, bson_error_t *error);
