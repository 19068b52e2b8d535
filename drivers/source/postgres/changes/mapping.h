/* Resolves changes.tables against the catalog, and verifies that the log has every change that the query depends on. */
#pragma once

#include "drivers/source/postgres/changes/collector.h"
#include "drivers/source/postgres/changes/query_analysis.h"

/* Turns arrays of a table's mapped values into the model's keys, each cast to its type in the query. */
struct pg_key_statement {
    const char *sql; /* NULL for MAPPING_FULL_SCAN and MAPPING_IGNORE */
    Oid parameter_types[KEY_PARTS_MAX];
};

/* A zeroed mapping is unresolved. */
struct pg_mapping {
    struct pool pool;
    struct pg_query_analysis query;
    const struct table_mapping *tables;
    size_t table_count;
    struct pg_key_statement *statements;  /* one for each table */
    struct pg_mapped_relation *relations; /* of the tables that are not ignored */
    size_t relation_count;
    const char *watched_tables; /* an array literal of their names */
    /* Covers every catalog change that can alter the query's result without a row event. */
    uint64_t catalog_hash;
};

/* Completes a mapping whose `query` is analyzed, in the same transaction. With no `tables`, it infers them. What SQL
 * can fix is added to `setup`; a mistake in the model is returned. */
struct error *pg_mapping_resolve(struct pg_mapping *mapping, struct pg_connection *pg,
                                 const struct change_log_config *config, struct pg_setup *setup);

/* Returns the present value of `catalog_hash`. */
struct error *pg_mapping_hash_catalog(const struct pg_mapping *mapping, struct pg_connection *pg,
                                      const char *publication, uint64_t *hash);

void pg_mapping_free(struct pg_mapping *mapping);
