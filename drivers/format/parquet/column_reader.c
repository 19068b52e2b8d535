#include "drivers/format/parquet/column_reader.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/cancel.h"

#define HEADER_BYTES_MIN 256
#define HEADER_BYTES_MAX (16 << 20) /* its statistics may hold two whole values */
#define CHUNK_SIZE_SLACK_BYTES 100  /* parquet-mr before 1.2.9 left the dictionary's header out of a chunk's size */
#define REWRITE_HINT "write the file again with other settings, or leave the column out with source.columns"

bool column_reader_report_corrupt(struct column_reader *reader, const char *problem)
{
    return input_report_corrupt(reader->input, "column \"%s\" has %s, before byte %" PRId64, reader->name, problem,
                                reader->offset);
}

bool column_reader_open(struct column_reader *reader, const struct parquet_type *type)
{
    reader->values.physical = type->physical;
    reader->values.width = parquet_get_value_width(type);
    return cell_decoder_open(&reader->cells, type) ||
           input_report_unsupported(reader->input, REWRITE_HINT,
                                    "column \"%s\" has logical type %u with physical type %d and scale %d",
                                    reader->name, type->logical, type->physical, type->scale);
}

bool column_reader_start_chunk(struct column_reader *reader, const struct column_chunk *chunk)
{
    struct parquet_input *input = reader->input;
    if (chunk->is_encrypted)
        return input_report_unsupported(input, REWRITE_HINT, "column \"%s\" is encrypted", reader->name);
    if (chunk->is_external)
        return input_report_unsupported(input, "leave _metadata summary files out of source.url",
                                        "column \"%s\" is stored in another file", reader->name);
    if (!page_codec_is_supported(chunk->codec))
        return input_report_unsupported(input, "write it with snappy, zstd, gzip or LZ4 compression",
                                        "column \"%s\" uses %s compression", reader->name,
                                        page_codec_get_name(chunk->codec));
    if (chunk->physical != reader->values.physical || chunk->value_count < 0 || chunk->offset < 0 || chunk->size < 0 ||
        chunk->offset > input->file->size || chunk->size > input->file->size - chunk->offset)
        return input_report_corrupt(input, "the footer has an invalid entry for column \"%s\"", reader->name);
    reader->codec = chunk->codec;
    reader->offset = chunk->offset;
    reader->end_offset = MIN(chunk->offset + chunk->size + CHUNK_SIZE_SLACK_BYTES, input->file->size);
    reader->chunk_entries_remaining = chunk->value_count;
    reader->values.dictionary = (struct page_dictionary){0};
    return true;
}

static bool read_range(struct column_reader *reader, size_t length, struct span *bytes)
{
    return input_read_range(reader->input, &reader->window, reader->offset, length, reader->end_offset, bytes);
}

/* A header's length is known only once it is parsed. */
static bool read_header(struct column_reader *reader, struct page_header *header)
{
    size_t available = MIN((size_t)(reader->end_offset - reader->offset), HEADER_BYTES_MAX);
    for (size_t length = HEADER_BYTES_MIN;; length *= 16) {
        struct span bytes;
        if (!read_range(reader, MIN(length, available), &bytes))
            return false;
        struct unpack in = unpack_from_span(bytes);
        *header = metadata_read_page_header(&in);
        if (!in.failed) {
            reader->offset += (int64_t)(bytes.len - in.remaining);
            return true;
        }
        if (length >= available)
            return column_reader_report_corrupt(reader, "an invalid page header");
    }
}

/* Decompresses the page into `buffer`, which gets room for `extra_bytes` after it. */
static bool read_body(struct column_reader *reader, const struct page_header *header, struct page_buffer *buffer,
                      size_t extra_bytes)
{
    struct parquet_input *input = reader->input;
    size_t size = (size_t)header->uncompressed_size;
    if (MAX(size, (size_t)header->compressed_size) > input->page_limit)
        return input_report_limit(input, "write the file with smaller pages or row groups",
                                  "a page of column \"%s\" has %d bytes, and the limit is %zu", reader->name,
                                  MAX(header->uncompressed_size, header->compressed_size), input->page_limit);
    struct span body;
    if (!read_range(reader, (size_t)header->compressed_size, &body) ||
        !input_reserve_buffer(input, buffer, size + extra_bytes))
        return false;
    uint32_t checksum = header->has_checksum ? (uint32_t)crc32_z(0, (const Bytef *)body.data, body.len) : 0;
    if (checksum != header->checksum)
        return input_report_corrupt(input,
                                    "the page at byte %" PRId64 " of column \"%s\" has checksum %08x, expected %08x",
                                    reader->offset, reader->name, checksum, header->checksum);
    size_t level_bytes = (size_t)header->definition_bytes + (size_t)header->repetition_bytes;
    memcpy(buffer->data, body.data, level_bytes);
    bool is_valid = page_decompress(&input->compressor, header->is_uncompressed ? CODEC_NONE : reader->codec,
                                    (struct span){body.data + level_bytes, body.len - level_bytes},
                                    buffer->data + level_bytes, size - level_bytes);
    page_buffer_evict(&input->large_read);
    return is_valid || column_reader_report_corrupt(reader, "a page that does not decompress to its declared size");
}

static bool load_dictionary(struct column_reader *reader, const struct page_header *header)
{
    struct value_decoder *values = &reader->values;
    size_t size = (size_t)header->uncompressed_size;
    size_t count = (size_t)header->value_count;
    if (values->dictionary.data || count > size / (values->width ? values->width : sizeof(uint32_t)) ||
        (header->encoding != PARQUET_PLAIN && header->encoding != PARQUET_PLAIN_DICTIONARY))
        return column_reader_report_corrupt(reader, "an invalid dictionary page");
    if (!read_body(reader, header, &reader->dictionary, values->width ? 0 : (count + 2) * sizeof(uint32_t)))
        return false;
    uint32_t *offsets = (uint32_t *)(void *)reader->dictionary.data + size / sizeof(uint32_t) + 1;
    struct unpack in = unpack_from_span((struct span){reader->dictionary.data, size});
    for (size_t i = 0; !values->width && i <= count; i++) {
        offsets[i] = (uint32_t)(size - in.remaining);
        if (i < count)
            unpack_byte_array(&in);
    }
    values->dictionary = (struct page_dictionary){reader->dictionary.data, offsets, (uint32_t)count};
    page_buffer_evict(&reader->dictionary);
    return !in.failed || column_reader_report_corrupt(reader, "a truncated dictionary page");
}

static struct rle_decoder start_levels(struct unpack *in, const struct page_header *header, int32_t size,
                                       uint32_t max_level)
{
    struct span levels = header->type == PAGE_DATA_V2 ? unpack_bytes(in, (size_t)size)
                         : max_level                  ? unpack_byte_array(in)
                                                      : span_from_string("");
    return (struct rle_decoder){.in = unpack_from_span(levels), .bit_width = get_bit_width(max_level)};
}

static bool load_data_page(struct column_reader *reader, const struct page_header *header)
{
    if (header->value_count > reader->chunk_entries_remaining)
        return column_reader_report_corrupt(reader, "more values than the footer declares");
    if (header->type == PAGE_DATA && ((reader->max_definition && header->definition_encoding != PARQUET_RLE) ||
                                      (reader->max_repetition && header->repetition_encoding != PARQUET_RLE)))
        return input_report_unsupported(reader->input, REWRITE_HINT,
                                        "column \"%s\" has levels in the deprecated BIT_PACKED encoding", reader->name);
    if (!read_body(reader, header, &reader->page, 0))
        return false;
    struct unpack in = unpack_from_span((struct span){reader->page.data, (size_t)header->uncompressed_size});
    reader->repetitions = start_levels(&in, header, header->repetition_bytes, reader->max_repetition);
    reader->definitions = start_levels(&in, header, header->definition_bytes, reader->max_definition);
    reader->page_entries_remaining = header->value_count;
    reader->chunk_entries_remaining -= header->value_count;
    bool is_supported = value_decoder_start(&reader->values, header->encoding, in);
    page_buffer_evict(&reader->page);
    return is_supported ||
           input_report_unsupported(reader->input, REWRITE_HINT, "column \"%s\" uses encoding %u for physical type %d",
                                    reader->name, header->encoding, reader->values.physical);
}

bool column_reader_load_page(struct column_reader *reader)
{
    while (!reader->page_entries_remaining) {
        struct page_header header;
        if (reader->input->error || (reader->input->error = cancel_check()))
            return false;
        if (!reader->chunk_entries_remaining || reader->offset >= reader->end_offset)
            return column_reader_report_corrupt(reader, "fewer values than its row group needs");
        if (!read_header(reader, &header))
            return false;
        if (header.compressed_size > reader->end_offset - reader->offset)
            return column_reader_report_corrupt(reader, "a page that extends past its column chunk");
        if (header.type == PAGE_DICTIONARY && !load_dictionary(reader, &header))
            return false;
        if ((header.type == PAGE_DATA || header.type == PAGE_DATA_V2) && !load_data_page(reader, &header))
            return false;
        reader->offset += header.compressed_size;
    }
    return true;
}

void column_reader_close(struct column_reader *reader)
{
    buf_free(&reader->window.bytes);
    buf_free(&reader->values.value);
    cell_decoder_close(&reader->cells);
    page_buffer_free(&reader->input->memory, &reader->page);
    page_buffer_free(&reader->input->memory, &reader->dictionary);
}
