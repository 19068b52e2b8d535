/* The model's rows as the destination will see them: the source, then `project`, then `nestedObjects`. */
#pragma once

#include "base/key.h"
#include "runner/model/model.h"
#include "runner/transform/flatten.h"
#include "runner/transform/projector.h"

struct row_reader {
    const struct model *model;
    struct pool pool;
    struct source *source;
    struct source_settings settings;
    struct projector *projector;
    struct flattener *flattener;

    struct schema source_schema;
    struct schema projected_schema; /* after `project`: the columns that keys and cursors name */
    struct schema schema;           /* after `nestedObjects`: what the destination gets */
    struct column_ref key[KEY_PARTS_MAX];
    struct column_ref cursor, delete_flag, dedupe; /* a name is NULL if the model has none */
    uint64_t record_config_hash;                   /* the model's, with the columns' names and types */

    bool is_reading;
    struct scan_column scan_key[KEY_PARTS_MAX];
    struct scan scan;
    struct scan_info scan_info;
};

/* Connects and describes the columns. Call row_reader_close after a failure too. */
struct error *row_reader_open(struct row_reader *reader, const struct model *model);

/* The same, for a read of any size: see source_settings.temporary_directory. */
struct error *row_reader_open_in(struct row_reader *reader, const struct model *model, const char *temporary_directory);

/* Finds the columns that the model names, and checks their types. */
struct error *row_reader_resolve_columns(struct row_reader *reader);

/* Starts the read that `reader->scan` describes. */
struct error *row_reader_start(struct row_reader *reader);

/* The source's row with the declared columns of `project`; then with its objects flattened or stringified. */
struct error *row_reader_project(struct row_reader *reader, const struct source_row *in, struct row *out,
                                 enum projection_outcome *outcome);
struct error *row_reader_flatten(struct row_reader *reader, const struct row *in, struct row *out);

/* Ends a started read, adds the source's values to `counters`, and keeps the columns. It disconnects unless
 * `keeps_connection` is set and the source can read again. */
void row_reader_end_read(struct row_reader *reader, struct counters *counters, bool keeps_connection);

/* Prepares for another read after row_reader_end_read. Clears `*is_current` if the query's columns have changed. */
struct error *row_reader_reopen(struct row_reader *reader, bool *is_current);
void row_reader_disconnect(struct row_reader *reader); /* keeps the columns */
void row_reader_close(struct row_reader *reader);

bool row_reader_is_cursor_type(const struct row_reader *reader, const struct column *column);
bool row_reader_is_delete_flag_type(const struct column *column);
