/* The change log interface. A source's log reports which keys of the model may have changed since a position; the rows
 * themselves always come from the model's query. docs/changes.md describes the behaviour. */
#pragma once

#include "drivers/source/source.h"

struct change_log; /* a driver casts its own state to and from this */

enum table_mapping_kind {
    MAPPING_COLUMNS,   /* `columns` hold the model's primaryKey */
    MAPPING_QUERY,     /* `keys_query` returns the primaryKey, given arrays of the values of `columns` */
    MAPPING_FULL_SCAN, /* any change causes a full scan */
    MAPPING_IGNORE,    /* changes are left to the reconcile */
};

/* One entry of changes.tables. */
struct table_mapping {
    const char *table; /* as written in SQL */
    enum table_mapping_kind kind;
    struct names columns;
    const char *keys_query;
};

/* The model's `changes` section. */
struct change_log_config {
    const char *slot;
    const char *publication;
    const struct node *tables_section;
    int64_t reconcile_ms;

    /* Set by change_log_check_config. */
    bool is_enabled;
    struct table_mapping *tables; /* none: the driver infers the mapping of a single-table query */
    size_t table_count;
};

/* The rows of an options table for a struct change_log_config at offset `at`. */
// clang-format off
#define CHANGE_LOG_OPTIONS(at)                                                                                         \
    {"changes.slot", OPT_STRING, OPT_NO_FINGERPRINT, (at) + offsetof(struct change_log_config, slot),                  \
     .help = "The replication slot. The default is derived from `state.tenant` and `name`."},                          \
    {"changes.publication", OPT_STRING, OPT_NO_FINGERPRINT, (at) + offsetof(struct change_log_config, publication),    \
     .default_value = "spillway", .help = "The publication that contains the query's tables."},                        \
    {"changes.tables", OPT_MAP, 0, (at) + offsetof(struct change_log_config, tables_section),                          \
     .help = "For each table that the query reads: the columns that hold the `primaryKey`, `{column, keys}`, "         \
             "`fullScan` or `ignore`. Optional if the query reads one table and selects the key from it."},            \
    {"changes.reconcileEvery", OPT_DURATION, OPT_NO_FINGERPRINT | OPT_NEVER,                                           \
     (at) + offsetof(struct change_log_config, reconcile_ms), .default_value = "24h",                                  \
     .help = "A run this long after the last full scan is a full scan, and reports `drift`. `never` disables it."}
// clang-format on

/* Everything that it points to outlives the log. */
struct change_log_settings {
    const struct change_log_config *config;
    const void *source_config;
    struct source_settings source;
    struct names key;
    bool is_repeating; /* further reads follow in this process, so a stream may stay open between them */
    bool is_dry_run;   /* `read` must not wait for another consumer of the slot */
};

struct change_log_status {
    bool exists;
    bool is_invalidated;    /* the server has discarded log that the slot needs */
    int64_t retained_bytes; /* of log that the server keeps for the slot */
};

/* Beyond any of these, `read` stops decoding and requests a full scan. */
struct change_limits {
    size_t key_count;
    size_t key_bytes;
    int64_t event_count;
};

/* The result of one read, valid until the next. */
struct change_batch {
    const char *full_scan_reason; /* why `keys` is incomplete; NULL if it is complete */
    const struct span *keys;      /* encoded as in base/key.h */
    size_t key_count;
    int64_t event_count;
    /* Opaque text. It covers only transactions that are visible to every snapshot taken after `read` returns. */
    const char *position;
};

struct change_log_driver {
    /* Connects. The caller closes `*log` after a failure too. */
    struct error *(*open)(const struct change_log_settings *settings, struct change_log **log);
    /* Verifies the server's settings, the grants and the mapping. An error's hint has the SQL that fixes it. */
    struct error *(*check)(struct change_log *log);
    struct error *(*get_status)(struct change_log *log, struct change_log_status *status);
    struct error *(*create_slot)(struct change_log *log);
    struct error *(*drop_slot)(struct change_log *log, const char *slot); /* succeeds if it does not exist */
    /* Reads from `position`, which may be NULL, to the current end of the log. It does not move the slot. */
    struct error *(*read)(struct change_log *log, const char *position, const struct change_limits *limits,
                          struct change_batch *batch);
    /* Releases the log up to `position`, which the last read returned and the caller has stored. */
    struct error *(*advance)(struct change_log *log, const char *position);
    /* For `init --changes`: appends a `changes` section for the query to `section`, and the statements that the
     * server still needs to `setup_sql`. */
    struct error *(*suggest_config)(struct change_log *log, struct buf *section, struct buf *setup_sql);
    void (*close)(struct change_log *log);
};

extern const struct change_log_driver change_log_postgres;

/* What change_log_check_config needs to know about the rest of the model. */
struct change_log_context {
    const struct source_driver *source; /* NULL while source.url is unresolved */
    const char *tenant;
    const char *model;
    size_t key_count;
};

/* Completes `config` after CHANGE_LOG_OPTIONS was read from the model `root`, and reports what is invalid offline. */
void change_log_check_config(struct options_reader *reader, const struct node *root,
                             const struct change_log_context *context, struct change_log_config *config);
