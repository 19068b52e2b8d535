/* Decodes the record of a change into a row of the target and rows of its child tables. */
#pragma once

#include "base/row_arena.h"
#include "drivers/destination/table/loader.h"

struct decoded_row {
    struct field_list fields; /* those of the table that have a column */
    struct cell *cells;       /* one for each of `fields`, with capacity for one more */
    struct buf id_text;
};

struct row_decoder {
    const struct table_context *context;
    uint64_t delivery_id;
    struct cell valid_from;   /* for scd2 */
    struct decoded_row *rows; /* indexed as layout.tables */
    struct pool pool;
    char key_identity[KEY_BYTES_MAX];
    struct row_arena binary_keys;

    /* Receives each row of the child table `table_index`. It returns false to stop decoding. */
    bool (*write_child_row)(void *sink, size_t table_index, const struct cell *cells);
    void *sink;
};

/* The tables of `context` must be described. */
void row_decoder_init(struct row_decoder *decoder, const struct table_context *context, uint64_t delivery_id);
void row_decoder_free(struct row_decoder *decoder);

/* Returns the cells of the target's row, which are valid until the next call. `change` must not be a removal. */
struct cell *row_decoder_read_row(struct row_decoder *decoder, const struct change *change) NEVER_NULL;

/* Sets one of `cells` for each part of the key of `change`. False if the key is corrupt. */
bool row_decoder_read_key(struct row_decoder *decoder, const struct change *change, struct cell *cells);
