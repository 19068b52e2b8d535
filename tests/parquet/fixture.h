/* Runs Spillway, pyarrow, DuckDB and ClickHouse on files in the test's directory. */
#pragma once

#include "tests/support/support.h"

/* Runs a model that copies the file `source` to the file `destination`. `source_keys` starts with a comma. */
struct process *copy_file(const char *source, const char *source_keys, const char *destination) NEVER_NULL;
const char *read_as_ndjson(const char *name) NEVER_NULL; /* also leaves the rows in NAME.ndjson */

/* Runs a model that writes the result of `query`. `destination_keys` starts with a comma. */
struct process *export_query(const struct test_db *db, const char *query, const char *name,
                             const char *destination_keys) NEVER_NULL;

/* `code` has pyarrow as `pa` and pyarrow.parquet as `pq`. Both return stdout. */
const char *run_pyarrow(const char *code) NEVER_NULL;
const char *run_duckdb(const char *sql) NEVER_NULL;

/* Runs pyarrow_tool.py with a NULL-terminated list of arguments. */
void run_pyarrow_tool(const char *const *arguments);

/* Returns the response's body. `input` follows the statement, as the data of an INSERT. */
struct span run_clickhouse(const char *sql, struct span input);

void assert_within_memory_limit(const struct process *run);
