/* The interface between the table destination and a kind of database. table.c encodes the rows; a table_loader writes
 * them. sql/ has the loader for databases with transactions, and clickhouse/ has another. */
#pragma once

#include "drivers/destination/table/layout.h"

/* What a loader shares with table.c. It outlives the load. */
struct table_context {
    const struct table_config *config;
    const struct destination_settings *settings;
    struct layout layout;
    uint64_t table_id;                  /* a hash of the table's name; stored in _spillway_loads */
    uint64_t writer_id;                 /* a hash of the table, tenant, model and shard; stored there too */
    const char *model_label;            /* "TENANT/MODEL"; stored there too */
    struct destination_status reported; /* by the last `inspect` */
};

struct table_load; /* a loader casts its own state to and from this */

/* After `open`, a run calls inspect; begin; write_change for each change; prepare; commit; and close. */
struct table_loader {
    struct table_load *(*open)(struct table_context *context); /* does not connect */
    void (*close)(struct table_load *load);                    /* discards what is not committed */

    /* Sets the columns of each table in the layout, and binds its fields. It modifies nothing. */
    struct error *(*describe)(struct table_load *load);
    /* As destination_driver.inspect. It also describes the tables. */
    struct error *(*inspect)(struct table_load *load, uint64_t delivery_id, struct destination_status *status);
    /* Appends the DDL that `begin` would execute, one statement a line. */
    struct error *(*plan_schema_changes)(struct table_load *load, struct buf *statements);

    /* Creates or alters the tables, and starts the load `delivery_id`. */
    struct error *(*begin)(struct table_load *load, uint64_t delivery_id);
    struct error *(*write_change)(struct table_load *load, const struct change *change);
    /* Does all that can refuse a row, and reports rejected changes to `stream`. Readers see nothing yet. */
    struct error *(*prepare)(struct table_load *load, struct change_stream *stream);
    struct error *(*commit)(struct table_load *load);
};

enum backend_feature {
    FEATURE_SCHEMAS = 1 << 0,      /* SCHEMA.NAME and stagingSchema */
    FEATURE_TRANSACTIONS = 1 << 1, /* scd2, update, mergeKey and childTables */
};

struct table_backend {
    const char *name;
    const char *url_form;
    unsigned features;
    size_t name_max; /* in bytes, for tables and columns */
    bool folds_case; /* column names that differ only in letter case collide */

    /* Checks config->connection.url offline. Returns NULL, or the problem, which never quotes the URL. */
    const char *(*parse_url)(struct options_reader *reader, struct table_config *config);
    const struct table_loader *loader;
    const struct dialect *dialect; /* for sql_loader */
};

/* The registry: X(URL prefix, backend). */
#define TABLE_BACKENDS(X)                        \
    X("postgres://", table_backend_postgres)     \
    X("postgresql://", table_backend_postgres)   \
    X("mysql://", table_backend_mysql)           \
    X("mariadb://", table_backend_mysql)         \
    X("clickhouse://", table_backend_clickhouse) \
    X("sqlite:", table_backend_sqlite)

extern const struct table_backend table_backend_postgres, table_backend_mysql, table_backend_sqlite,
    table_backend_clickhouse;

/* Whether the load only inserts. A merge that has neither a primaryKey nor a mergeKey does too. */
static inline bool is_append_only(const struct table_context *context)
{
    return context->config->write == WRITE_APPEND ||
           (context->config->write == WRITE_MERGE && !context->settings->key_count && !context->layout.group.count);
}
