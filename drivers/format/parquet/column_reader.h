/* Reads the entries of one leaf column, a page at a time. An entry has two levels, and a value if its definition level
 * is the maximum. A function that returns false has set the input's error. */
#pragma once

#include "drivers/format/parquet/cell_decoder.h"
#include "drivers/format/parquet/input.h"
#include "drivers/format/parquet/metadata_reader.h"
#include "drivers/format/parquet/value_decoder.h"

struct column_reader {
    uint32_t max_definition;
    uint32_t max_repetition;

    bool has_entry; /* the levels below were read, and the entry was not consumed yet */
    uint32_t definition;
    uint32_t repetition;

    int64_t page_entries_remaining;
    int64_t chunk_entries_remaining; /* in the pages after this one */
    struct rle_decoder definitions;
    struct rle_decoder repetitions;
    struct value_decoder values;
    struct cell_decoder cells;

    struct parquet_input *input;
    const char *name;
    enum page_codec codec;
    int64_t offset; /* of the next page */
    int64_t end_offset;
    struct file_window window;
    struct page_buffer page;
    struct page_buffer dictionary;
};

/* `reader` has its `input`, `name` and maximum levels, and is otherwise zeroed. */
bool column_reader_open(struct column_reader *reader, const struct parquet_type *type);
bool column_reader_start_chunk(struct column_reader *reader, const struct column_chunk *chunk);
void column_reader_close(struct column_reader *reader);

/* Only for the inline functions. */
bool column_reader_load_page(struct column_reader *reader);
bool column_reader_report_corrupt(struct column_reader *reader, const char *problem);

static inline bool column_reader_is_at_end(const struct column_reader *reader)
{
    return !reader->has_entry && !reader->page_entries_remaining && !reader->chunk_entries_remaining;
}

/* Reads the levels of the next entry, unless they were read already. It may invalidate the previous cell. */
static ALWAYS_INLINE bool column_reader_peek_entry(struct column_reader *reader)
{
    if (reader->has_entry)
        return true;
    if (!reader->page_entries_remaining && !column_reader_load_page(reader))
        return false;
    reader->page_entries_remaining--;
    reader->has_entry = true;
    if (!reader->max_definition)
        return true;
    reader->definition = rle_read_value(&reader->definitions);
    if (reader->max_repetition)
        reader->repetition = rle_read_value(&reader->repetitions);
    return (reader->definition <= reader->max_definition && !reader->definitions.in.failed &&
            !reader->repetitions.in.failed) ||
           column_reader_report_corrupt(reader, "invalid levels");
}

/* Consumes the next entry. `cell` is null if it has no value. */
static ALWAYS_INLINE bool column_reader_read_cell(struct column_reader *reader, struct cell *cell)
{
    cell->kind = CELL_NULL;
    if (!column_reader_peek_entry(reader))
        return false;
    reader->has_entry = false;
    if (reader->definition < reader->max_definition)
        return true;
    struct span value = value_decoder_read(&reader->values);
    if (reader->values.in.failed)
        return column_reader_report_corrupt(reader, "a page whose values cannot be decoded");
    return reader->cells.decode(&reader->cells, value, cell) ||
           column_reader_report_corrupt(reader, "a value that is not valid for its logical type");
}
