/* The numbers are field ids in parquet.thrift. */
#include "drivers/format/parquet/metadata_writer.h"

#include "drivers/format/parquet/converted_type.h"
#include "drivers/format/parquet/thrift.h"

#define LIST_GROUP_NAME "list"
#define LIST_ELEMENT_NAME "element"

static int64_t get_compressed_size(const struct column_writer *column)
{
    return (int64_t)(column->dictionary_page.bytes.len + column->data_pages.bytes.len);
}

static int64_t get_uncompressed_size(const struct column_writer *column)
{
    return column->dictionary_page.uncompressed_size + column->data_pages.uncompressed_size;
}

static void write_empty_struct(struct thrift_writer *thrift, int id)
{
    thrift_begin_struct(thrift, id);
    thrift_end_struct(thrift);
}

static void write_statistics(struct thrift_writer *thrift, struct statistics *statistics)
{
    struct span min;
    struct span max;
    thrift_begin_struct(thrift, 12);
    thrift_write_i64(thrift, 3, statistics->null_count);
    if (statistics_finish_bounds(statistics, &min, &max)) {
        thrift_write_binary(thrift, 5, max);
        thrift_write_binary(thrift, 6, min);
    }
    thrift_end_struct(thrift);
}

static void write_column_chunk(struct thrift_writer *thrift, struct column_writer *column, int64_t offset)
{
    static const enum parquet_encoding encodings[] = {PARQUET_PLAIN, PARQUET_RLE, PARQUET_RLE_DICTIONARY};
    const char *const path[] = {column->name, LIST_GROUP_NAME, LIST_ELEMENT_NAME};
    size_t encoding_count = COUNT(encodings) - !column->has_dictionary_pages;
    size_t path_length = column->is_list ? COUNT(path) : 1;
    thrift_begin_struct(thrift, 0);
    thrift_write_i64(thrift, 2, 0); /* required, and deprecated */
    thrift_begin_struct(thrift, 3);
    thrift_write_i32(thrift, 1, column->type.physical);
    thrift_begin_list(thrift, 2, THRIFT_I32, encoding_count);
    for (size_t i = 0; i < encoding_count; i++)
        thrift_write_i32(thrift, 0, (int32_t)encodings[i]);
    thrift_begin_list(thrift, 3, THRIFT_BINARY, path_length);
    for (size_t i = 0; i < path_length; i++)
        thrift_write_binary(thrift, 0, span_from_string(path[i]));
    thrift_write_i32(thrift, 4, (int32_t)column->page_encoder->codec);
    thrift_write_i64(thrift, 5, column->entry_count);
    thrift_write_i64(thrift, 6, get_uncompressed_size(column));
    thrift_write_i64(thrift, 7, get_compressed_size(column));
    thrift_write_i64(thrift, 9, offset + (int64_t)column->dictionary_page.bytes.len);
    if (column->has_dictionary_pages)
        thrift_write_i64(thrift, 11, offset);
    write_statistics(thrift, &column->statistics);
    thrift_end_struct(thrift);
    thrift_end_struct(thrift);
}

void footer_add_row_group(struct footer *footer, struct column_writer *columns, size_t column_count, int64_t offset,
                          int64_t row_count)
{
    struct thrift_writer thrift = {.out = &footer->row_groups};
    int64_t compressed_size = 0;
    int64_t uncompressed_size = 0;
    thrift_begin_struct(&thrift, 0);
    thrift_begin_list(&thrift, 1, THRIFT_STRUCT, column_count);
    for (size_t i = 0; i < column_count; i++) {
        write_column_chunk(&thrift, &columns[i], offset + compressed_size);
        compressed_size += get_compressed_size(&columns[i]);
        uncompressed_size += get_uncompressed_size(&columns[i]);
    }
    thrift_write_i64(&thrift, 2, uncompressed_size);
    thrift_write_i64(&thrift, 3, row_count);
    thrift_write_i64(&thrift, 5, offset);
    thrift_write_i64(&thrift, 6, compressed_size);
    thrift_end_struct(&thrift);
    footer->row_group_count++;
    footer->row_count += row_count;
}

static void write_logical_type(struct thrift_writer *thrift, const struct parquet_type *type)
{
    thrift_begin_struct(thrift, 10);
    thrift_begin_struct(thrift, (int)type->logical);
    if (type->logical == LOGICAL_DECIMAL) {
        thrift_write_i32(thrift, 1, type->scale);
        thrift_write_i32(thrift, 2, type->precision);
    } else if (type->logical == LOGICAL_INTEGER) {
        thrift_write_i8(thrift, 1, (int8_t)type->bit_width);
        thrift_write_bool(thrift, 2, !type->is_unsigned);
    } else if (type->unit) {
        thrift_write_bool(thrift, 1, type->is_utc);
        thrift_begin_struct(thrift, 2);
        write_empty_struct(thrift, (int)type->unit);
        thrift_end_struct(thrift);
    }
    thrift_end_struct(thrift);
    thrift_end_struct(thrift);
}

static void write_schema_element(struct thrift_writer *thrift, const char *name, const struct parquet_type *type,
                                 enum repetition repetition, size_t child_count)
{
    int32_t converted_type = converted_type_find(type);
    thrift_begin_struct(thrift, 0);
    if (type->physical != PHYSICAL_GROUP)
        thrift_write_i32(thrift, 1, type->physical);
    if (type->length)
        thrift_write_i32(thrift, 2, type->length);
    thrift_write_i32(thrift, 3, (int32_t)repetition);
    thrift_write_binary(thrift, 4, span_from_string(name));
    if (type->physical == PHYSICAL_GROUP)
        thrift_write_i32(thrift, 5, (int32_t)child_count);
    if (converted_type != CONVERTED_TYPE_NONE)
        thrift_write_i32(thrift, 6, converted_type);
    if (type->logical == LOGICAL_DECIMAL) {
        thrift_write_i32(thrift, 7, type->scale);
        thrift_write_i32(thrift, 8, type->precision);
    }
    if (type->logical != LOGICAL_NONE)
        write_logical_type(thrift, type);
    thrift_end_struct(thrift);
}

static void write_schema(struct thrift_writer *thrift, const struct column_writer *columns, size_t column_count)
{
    static const struct parquet_type group = {.physical = PHYSICAL_GROUP};
    static const struct parquet_type list = {.physical = PHYSICAL_GROUP, .logical = LOGICAL_LIST};
    size_t element_count = 1;
    for (size_t i = 0; i < column_count; i++)
        element_count += columns[i].is_list ? 3 : 1;
    thrift_begin_list(thrift, 2, THRIFT_STRUCT, element_count);
    write_schema_element(thrift, "schema", &group, REPETITION_REQUIRED, column_count);
    for (const struct column_writer *column = columns; column < columns + column_count; column++) {
        if (column->is_list) {
            write_schema_element(thrift, column->name, &list, REPETITION_OPTIONAL, 1);
            write_schema_element(thrift, LIST_GROUP_NAME, &group, REPETITION_REPEATED, 1);
        }
        write_schema_element(thrift, column->is_list ? LIST_ELEMENT_NAME : column->name, &column->type,
                             REPETITION_OPTIONAL, 0);
    }
}

void footer_write(const struct footer *footer, const struct column_writer *columns, size_t column_count,
                  struct buf *out)
{
    size_t start = out->len;
    struct thrift_writer thrift = {.out = out};
    thrift_begin_struct(&thrift, 0);
    thrift_write_i32(&thrift, 1, 1);
    write_schema(&thrift, columns, column_count);
    thrift_write_i64(&thrift, 3, footer->row_count);
    thrift_begin_list(&thrift, 4, THRIFT_STRUCT, footer->row_group_count);
    buf_append_span(out, buf_get_span(&footer->row_groups));
    thrift_write_binary(&thrift, 6, span_from_string("spillway version " SPILLWAY_VERSION));
    /* Readers ignore the bounds of a column unless its order is declared. */
    thrift_begin_list(&thrift, 7, THRIFT_STRUCT, column_count);
    for (size_t i = 0; i < column_count; i++) {
        thrift_begin_struct(&thrift, 0);
        write_empty_struct(&thrift, 1);
        thrift_end_struct(&thrift);
    }
    thrift_end_struct(&thrift);
    buf_append(out, &(uint32_t){(uint32_t)(out->len - start)}, sizeof(uint32_t));
    buf_append_text(out, PARQUET_MAGIC);
}
