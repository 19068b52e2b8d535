/* Each `case` is a field id in parquet.thrift. */
#include "drivers/format/parquet/metadata_reader.h"

#include "drivers/format/parquet/converted_type.h"
#include "drivers/format/parquet/thrift.h"

/* Skips a list of structs, and sets `*elements` to the start of its first element. */
static size_t defer_list(struct unpack *in, struct thrift_field field, struct unpack *elements)
{
    size_t count = thrift_read_struct_count(in, field);
    *elements = *in;
    for (size_t i = 0; i < count && !in->failed; i++)
        thrift_skip_value(in, (struct thrift_field){.type = THRIFT_STRUCT});
    return count;
}

struct file_metadata metadata_read_file(struct unpack *in)
{
    struct file_metadata file = {.row_count = -1};
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        switch (field.id) {
        case 2:
            file.schema_element_count = defer_list(in, field, &file.schema);
            break;
        case 3:
            file.row_count = thrift_read_i64(in, field);
            break;
        case 4:
            file.row_group_count = defer_list(in, field, &file.row_groups);
            break;
        default:
            thrift_skip_value(in, field);
        }
    }
    in->failed |= !file.schema_element_count || !file.row_groups.at || file.row_count < 0;
    return file;
}

static enum time_unit read_time_unit(struct unpack *in, struct thrift_field parent)
{
    int32_t unit = 0;
    thrift_expect_struct(in, parent);
    for (struct thrift_field field = {0}; thrift_next_field(in, &field); thrift_skip_value(in, field))
        unit = field.id;
    return (enum time_unit)unit;
}

static void read_type_parameter(struct unpack *in, struct thrift_field field, struct parquet_type *type)
{
    bool is_time = type->logical == LOGICAL_TIME || type->logical == LOGICAL_TIMESTAMP;
    if (type->logical == LOGICAL_DECIMAL && field.id == 1)
        type->scale = thrift_read_i32(in, field);
    else if (type->logical == LOGICAL_DECIMAL && field.id == 2)
        type->precision = thrift_read_i32(in, field);
    else if (is_time && field.id == 1)
        type->is_utc = field.type == THRIFT_TRUE;
    else if (is_time && field.id == 2)
        type->unit = read_time_unit(in, field);
    else if (type->logical == LOGICAL_INTEGER && field.id == 1)
        type->bit_width = thrift_read_i32(in, field);
    else if (type->logical == LOGICAL_INTEGER && field.id == 2)
        type->is_unsigned = field.type == THRIFT_FALSE;
    else
        thrift_skip_value(in, field);
}

static void read_logical_type(struct unpack *in, struct thrift_field parent, struct parquet_type *type)
{
    thrift_expect_struct(in, parent);
    for (struct thrift_field member = {0}; thrift_next_field(in, &member);) {
        type->logical = (enum logical_type)member.id;
        thrift_expect_struct(in, member);
        for (struct thrift_field field = {0}; thrift_next_field(in, &field);)
            read_type_parameter(in, field, type);
    }
}

struct schema_element metadata_read_schema_element(struct unpack *in)
{
    struct schema_element element = {.name = span_from_string(""), .type.physical = PHYSICAL_GROUP};
    int32_t converted_type = CONVERTED_TYPE_NONE;
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        switch (field.id) {
        case 1:
            element.type.physical = thrift_read_i32(in, field);
            break;
        case 2:
            element.type.length = thrift_read_i32(in, field);
            break;
        case 3:
            element.repetition = (enum repetition)thrift_read_i32(in, field);
            break;
        case 4:
            element.name = thrift_read_binary(in, field);
            break;
        case 5:
            element.child_count = thrift_read_i32(in, field);
            break;
        case 6:
            converted_type = thrift_read_i32(in, field);
            break;
        case 7:
            element.type.scale = thrift_read_i32(in, field);
            break;
        case 8:
            element.type.precision = thrift_read_i32(in, field);
            break;
        case 10:
            read_logical_type(in, field, &element.type);
            break;
        default:
            thrift_skip_value(in, field);
        }
    }
    if (element.type.logical == LOGICAL_NONE)
        converted_type_apply(converted_type, &element.type);
    if (element.child_count)
        element.type.physical = PHYSICAL_GROUP;
    in->failed |= element.child_count < 0 || element.repetition > REPETITION_REPEATED ||
                  element.type.physical < PHYSICAL_GROUP || element.type.physical > PHYSICAL_FIXED_LEN_BYTE_ARRAY ||
                  (element.type.physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY && element.type.length <= 0);
    return element;
}

struct row_group metadata_read_row_group(struct unpack *in)
{
    struct row_group group = {.row_count = -1};
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        if (field.id == 1)
            group.chunk_count = defer_list(in, field, &group.chunks);
        else if (field.id == 3)
            group.row_count = thrift_read_i64(in, field);
        else
            thrift_skip_value(in, field);
    }
    in->failed |= group.row_count < 0;
    return group;
}

static void read_column_metadata(struct unpack *in, struct column_chunk *chunk)
{
    int64_t dictionary_offset = 0;
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        switch (field.id) {
        case 1:
            chunk->physical = thrift_read_i32(in, field);
            break;
        case 4:
            chunk->codec = (enum page_codec)thrift_read_i32(in, field);
            break;
        case 5:
            chunk->value_count = thrift_read_i64(in, field);
            break;
        case 7:
            chunk->size = thrift_read_i64(in, field);
            break;
        case 9:
            chunk->offset = thrift_read_i64(in, field);
            break;
        case 11:
            dictionary_offset = thrift_read_i64(in, field);
            break;
        default:
            thrift_skip_value(in, field);
        }
    }
    /* Some writers store 0 for a missing dictionary page. */
    if (dictionary_offset > 0)
        chunk->offset = MIN(chunk->offset, dictionary_offset);
}

struct column_chunk metadata_read_column_chunk(struct unpack *in)
{
    struct column_chunk chunk = {.physical = PHYSICAL_GROUP};
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        if (field.id == 1) {
            chunk.is_external = thrift_read_binary(in, field).len > 0;
        } else if (field.id == 3) {
            thrift_expect_struct(in, field);
            read_column_metadata(in, &chunk);
        } else {
            chunk.is_encrypted |= field.id == 8 || field.id == 9;
            thrift_skip_value(in, field);
        }
    }
    return chunk;
}

/* Reads a DataPageHeader, or a DictionaryPageHeader, which has the same first two fields. */
static void read_data_page_header(struct unpack *in, bool has_levels, struct page_header *header)
{
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        if (field.id == 1)
            header->value_count = thrift_read_i32(in, field);
        else if (field.id == 2)
            header->encoding = (enum parquet_encoding)thrift_read_i32(in, field);
        else if (field.id == 3 && has_levels)
            header->definition_encoding = (enum parquet_encoding)thrift_read_i32(in, field);
        else if (field.id == 4 && has_levels)
            header->repetition_encoding = (enum parquet_encoding)thrift_read_i32(in, field);
        else
            thrift_skip_value(in, field);
    }
}

static void read_data_page_header_v2(struct unpack *in, struct page_header *header)
{
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        if (field.id == 1)
            header->value_count = thrift_read_i32(in, field);
        else if (field.id == 4)
            header->encoding = (enum parquet_encoding)thrift_read_i32(in, field);
        else if (field.id == 5)
            header->definition_bytes = thrift_read_i32(in, field);
        else if (field.id == 6)
            header->repetition_bytes = thrift_read_i32(in, field);
        else if (field.id == 7)
            header->is_uncompressed = field.type == THRIFT_FALSE;
        else
            thrift_skip_value(in, field);
    }
}

struct page_header metadata_read_page_header(struct unpack *in)
{
    struct page_header header = {.uncompressed_size = -1, .compressed_size = -1};
    for (struct thrift_field field = {0}; thrift_next_field(in, &field);) {
        switch (field.id) {
        case 1:
            header.type = (enum page_type)thrift_read_i32(in, field);
            break;
        case 2:
            header.uncompressed_size = thrift_read_i32(in, field);
            break;
        case 3:
            header.compressed_size = thrift_read_i32(in, field);
            break;
        case 4:
            header.has_checksum = true;
            header.checksum = (uint32_t)thrift_read_i32(in, field);
            break;
        case 5:
        case 7:
            thrift_expect_struct(in, field);
            read_data_page_header(in, field.id == 5, &header);
            break;
        case 8:
            thrift_expect_struct(in, field);
            read_data_page_header_v2(in, &header);
            break;
        default:
            thrift_skip_value(in, field);
        }
    }
    in->failed |= header.value_count < 0 || header.definition_bytes < 0 || header.repetition_bytes < 0 ||
                  (int64_t)header.definition_bytes + header.repetition_bytes >
                      MIN(header.uncompressed_size, header.compressed_size);
    return header;
}
