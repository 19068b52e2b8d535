/* The `destination` section of a table load. */
#pragma once

#include "drivers/client/connection_config.h"
#include "drivers/destination/destination.h"

#define CHILD_TABLES_MAX 64
#define LOADS_TABLE "_spillway_loads"

enum write_mode { WRITE_APPEND, WRITE_REPLACE, WRITE_MERGE, WRITE_SCD2, WRITE_UPDATE };
enum schema_changes { SCHEMA_CHANGES_ADD, SCHEMA_CHANGES_FAIL, SCHEMA_CHANGES_SYNC };

struct table_name {
    const char *schema; /* NULL for the connection's default */
    const char *name;
};

struct table_config {
    struct connection_config connection;
    const char *table;
    int write;          /* enum write_mode */
    int schema_changes; /* enum schema_changes */
    struct names merge_key;
    struct names child_tables;
    const char *staging_schema;
    const char *valid_from;
    const char *valid_to;

    const struct table_backend *backend;
    struct table_name target;
    const char *path; /* of a SQLite file */
};

extern const struct option_def table_options[];

void table_configure(struct options_reader *reader, const struct node *section, void *target,
                     struct destination_traits *traits);
