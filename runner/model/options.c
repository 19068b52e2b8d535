/* The model's own keys. Each source and destination has a table for its section. */
#include "runner/model/model.h"

#define AT(field) .offset = offsetof(struct model, field)
#define CHOICES(...)                                     \
    .type = OPT_CHOICE, .choices = (const char *const[]) \
    {                                                    \
        __VA_ARGS__, NULL                                \
    }

const struct option_def model_options[] = {
    {"name", OPT_STRING, OPT_REQUIRED | OPT_NO_FINGERPRINT, AT(name),
     .help = "With `state.tenant`, the identity of the model's state. The default is the file's name."},
    {"description", OPT_STRING, OPT_NO_FINGERPRINT, AT(description), .help = "Free text for readers of the model."},
    {"tags", OPT_NAMES, OPT_NO_FINGERPRINT, AT(tags), .help = "Labels for `--select tag:NAME`."},
    {"schedule", OPT_STRING, OPT_NO_FINGERPRINT, AT(schedule),
     .help = "A cron expression, `@hourly` or `@every 15m`. Only `render` reads it."},
    {"dependsOn", OPT_NAMES, OPT_NO_FINGERPRINT, AT(depends_on),
     .help = "Models that `run DIR` runs first. If one of them fails, this model is skipped."},
    {"source", OPT_MAP, OPT_REQUIRED | OPT_NO_FINGERPRINT, AT(source_section),
     .help = "Where to read: `url`, and the keys of that source."},
    {"query", OPT_STRING, AT(query),
     .help = "One SELECT, WITH, VALUES or TABLE statement, for a SQL source; or `{file: PATH}` or `{dbt: NAME}`."},
    {"primaryKey", OPT_NAMES, AT(key), .help = "The column, or list of columns, that identifies a row."},
    {"mode", CHOICES("full", "append", "upsert", "mirror"), AT(mode),
     .help = "`full`: every row, every run. `append`: each key once. `upsert`: new and changed rows. `mirror`: those, "
             "and removals of rows that left the query. The default is `upsert` with a `primaryKey`, else `full`."},
    {"cursor.column", OPT_STRING, AT(cursor.column),
     .help = "A time, date or integer column that rises when a row changes. It narrows the query."},
    {"cursor.lookback", OPT_DURATION, OPT_NO_FINGERPRINT, AT(cursor.lookback_ms),
     .help = "How far below the saved bound to read again, for transactions that commit late. The default is `10m`, "
             "and `1d` for a date."},
    {"cursor.start", OPT_STRING, AT(cursor.start), .help = "Rows whose cursor is below this are never read."},
    {"cursor.reconcileEvery", OPT_DURATION, OPT_NO_FINGERPRINT | OPT_NEVER, AT(cursor.reconcile_ms),
     .default_value = "24h",
     .help = "A run this long after the last full scan ignores the cursor. `never` turns that off."},
    CHANGE_LOG_OPTIONS(offsetof(struct model, changes)),
    {"deleteColumn", OPT_STRING, AT(delete_column),
     .help = "A column whose true or 1 removes the row, and whose false, 0 or null keeps it."},
    {"maxDeletes", OPT_PERCENT, OPT_NO_FINGERPRINT, AT(max_deletes), .default_value = "20%",
     .help = "The largest share of its rows that a run may remove. The default applies to a mirror that would remove "
             "over 10 rows or whose result is empty. An explicit value has no such floor, and also applies to "
             "`deleteColumn`, tombstones, `replace` and files."},
    {"maxChanges", OPT_PERCENT, OPT_NO_FINGERPRINT, AT(max_changes), .default_value = "100%",
     .help = "The largest share of its rows that a run may change."},
    {"audit.keep", OPT_DURATION, OPT_NO_FINGERPRINT, AT(audit.keep_ms), .min = 1000,
     .help = "With `audit`, each delivery's outcome is stored in `spillway_deliveries` for this long. The default is "
             "`30d`."},
    {"audit.payload", OPT_BOOL, OPT_NO_FINGERPRINT, AT(audit.payload), .default_value = "false",
     .help = "Store each delivered record there too."},
    {"dedupe", OPT_STRING, AT(dedupe),
     .help = "`COLUMN desc` or `COLUMN asc`: among rows with one key, the first in that order wins. Without it, "
             "duplicates fail the run."},
    {"once.id", OPT_STRING, OPT_NO_FINGERPRINT, AT(once_id),
     .help = "Any text. `once.do` is done for one finished run per id."},
    {"once.do",
     CHOICES("full", "allowDeletes", "adopt", "reset", "sameDestination", "newDestination", "retryRejects",
             "reconcile"),
     .flags = OPT_NO_FINGERPRINT, AT(once_action), .help = "The flag or command to apply once."},
    {"project", OPT_MAP, OPT_NO_FINGERPRINT, AT(project_section), .help = "Turns a document into declared columns."},
    {"nestedObjects", CHOICES("leaveAsIs", "flatten", "stringify"), AT(nesting), .default_value = "leaveAsIs",
     .help = "`flatten` makes a column of each path in an object. `stringify` makes objects and arrays JSON text."},
    {"bigNumbers", CHOICES("string", "number"), AT(big_numbers), .default_value = "string",
     .help = "How 64-bit integers and decimals are written in JSON. The digits are the same."},
    {"omitNulls", OPT_BOOL, AT(omit_nulls), .default_value = "false", .help = "Leave null cells out of a record."},
    {"destination", OPT_MAP, OPT_REQUIRED | OPT_NO_FINGERPRINT, AT(destination_section),
     .help = "Where to send: `url` or `recipe`, and the keys of that destination."},
    {"state.url", OPT_STRING, OPT_URL | OPT_NO_FINGERPRINT, AT(state.connection.url),
     .default_value = "sqlite:.spillway/state.db",
     .help = "The state database: `postgres://...`, or `sqlite:PATH` relative to the model."},
    CONNECTION_OPTIONS_IN("state.", offsetof(struct model, state.connection)),
    {"state.tenant", OPT_STRING, OPT_NO_FINGERPRINT, AT(state.tenant), .default_value = "default",
     .help = "Tenants may share a database, and never see each other's state."},
    {"state.lease", OPT_DURATION, OPT_NO_FINGERPRINT, AT(state.lease_ms), .default_value = "30s", .min = 1000,
     .max = 86400000, .help = "How long an unresponsive run keeps its lease."},
    {"state.history", OPT_DURATION, OPT_NO_FINGERPRINT, AT(history_ms), .default_value = "30d", .min = 1000,
     .help = "How long the summaries of runs are kept."},
    {"timeouts.read", OPT_DURATION, OPT_NO_FINGERPRINT, AT(read_timeout_ms), .default_value = "30s", .min = 1,
     .max = 86400000, .help = "The longest wait for a connection, a metadata call, an HTTP response or a dead peer."},
    {"timeouts.run", OPT_DURATION, OPT_NO_FINGERPRINT, AT(run_ms), .default_value = "2h", .min = 1,
     .help = "The longest run. One that reaches it while delivering saves its progress and ends as `partial`."},
    {"limits.spool", OPT_SIZE, OPT_NO_FINGERPRINT, AT(spool_limit), .default_value = "8GiB", .min = 1,
     .help = "The most disk that a run's temporary files may use."},
    {"limits.row", OPT_SIZE, OPT_NO_FINGERPRINT, AT(row_limit), .default_value = "16MiB", .min = 1, .max = 256 << 20,
     .help = "The largest row."},
    {"metrics.url", OPT_STRING, OPT_URL | OPT_NO_FINGERPRINT, AT(metrics_url),
     .help = "A Prometheus Pushgateway, which gets the metrics at the end of each run."},
    {"metrics.caFile", OPT_PATH, OPT_NO_FINGERPRINT, AT(metrics_ca_file),
     .help = "The CA that signed the Pushgateway's certificate, instead of the system's."},
    {"metrics.file", OPT_PATH, OPT_NO_FINGERPRINT, AT(metrics_file),
     .help = "A file that gets them in Prometheus's text format, for the node exporter's textfile collector."},
    {0},
};
