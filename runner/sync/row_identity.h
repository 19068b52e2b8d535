/* Reads the columns that the model names from a row: its key, cursor, delete flag and dedupe value. */
#pragma once

#include "runner/sync/extract.h"

/* Encodes the primary key into `context->key`, which is left empty after a failure. */
struct error *row_identity_encode_key(struct row_context *context);

/* Sets ROW_IS_TOMBSTONE if the row's deleteColumn is true. */
struct error *row_identity_read_delete_flag(struct row_context *context);

/* For row_handler.identify: all four, and whether the row belongs to this shard and this read. */
struct error *row_identity_read(struct row_context *context);
