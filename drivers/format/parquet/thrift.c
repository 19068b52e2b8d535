#include "drivers/format/parquet/thrift.h"

#define SKIP_DEPTH_MAX 32
#define LONG_LIST_MARKER 15

bool thrift_next_field(struct unpack *in, struct thrift_field *field)
{
    uint8_t header = unpack_byte(in);
    field->type = header & 0x0f;
    if (in->failed || field->type == THRIFT_STOP)
        return false;
    field->id = (int16_t)(header >> 4 ? field->id + (header >> 4) : zigzag_decode(unpack_varint(in)));
    return !in->failed;
}

int64_t thrift_read_i64(struct unpack *in, struct thrift_field field)
{
    in->failed |= field.type < THRIFT_I8 || field.type > THRIFT_I64;
    return field.type == THRIFT_I8 ? (int8_t)unpack_byte(in) : zigzag_decode(unpack_varint(in));
}

int32_t thrift_read_i32(struct unpack *in, struct thrift_field field)
{
    int64_t value = thrift_read_i64(in, field);
    in->failed |= value < INT32_MIN || value > INT32_MAX;
    return (int32_t)value;
}

struct span thrift_read_binary(struct unpack *in, struct thrift_field field)
{
    in->failed |= field.type != THRIFT_BINARY;
    return unpack_span(in);
}

void thrift_expect_struct(struct unpack *in, struct thrift_field field)
{
    in->failed |= field.type != THRIFT_STRUCT;
}

/* Every element takes at least a byte, which bounds the count. */
static size_t read_list_header(struct unpack *in, enum thrift_type *element_type)
{
    uint8_t header = unpack_byte(in);
    uint64_t count = header >> 4 == LONG_LIST_MARKER ? unpack_varint(in) : (uint64_t)header >> 4;
    *element_type = header & 0x0f;
    in->failed |= count > in->remaining;
    return in->failed ? 0 : count;
}

size_t thrift_read_struct_count(struct unpack *in, struct thrift_field field)
{
    enum thrift_type element_type = THRIFT_STOP;
    size_t count = read_list_header(in, &element_type);
    in->failed |= field.type != THRIFT_LIST || (count && element_type != THRIFT_STRUCT);
    return in->failed ? 0 : count;
}

/* In a list or a map, a boolean takes a byte. */
static enum thrift_type get_element_type(unsigned type)
{
    return type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_I8 : type;
}

static void skip_value(struct unpack *in, enum thrift_type type, int depth)
{
    enum thrift_type element_type = THRIFT_STOP;
    in->failed |= depth > SKIP_DEPTH_MAX;
    switch (in->failed ? THRIFT_STOP : type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
        break;
    case THRIFT_I8:
    case THRIFT_DOUBLE:
    case THRIFT_UUID:
        unpack_bytes(in, type == THRIFT_I8 ? 1 : type == THRIFT_DOUBLE ? 8 : 16);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        unpack_varint(in);
        break;
    case THRIFT_BINARY:
        unpack_span(in);
        break;
    case THRIFT_LIST:
    case THRIFT_SET:
        for (size_t count = read_list_header(in, &element_type); count && !in->failed; count--)
            skip_value(in, get_element_type(element_type), depth + 1);
        break;
    case THRIFT_MAP: {
        uint64_t count = unpack_varint(in);
        for (unsigned types = count ? unpack_byte(in) : 0; count && !in->failed; count--) {
            skip_value(in, get_element_type(types >> 4), depth + 1);
            skip_value(in, get_element_type(types & 0x0f), depth + 1);
        }
        break;
    }
    case THRIFT_STRUCT:
        for (struct thrift_field field = {0}; thrift_next_field(in, &field);)
            skip_value(in, field.type, depth + 1);
        break;
    default:
        in->failed = true;
    }
}

void thrift_skip_value(struct unpack *in, struct thrift_field field)
{
    skip_value(in, field.type, 0);
}

static void write_field_header(struct thrift_writer *writer, int id, enum thrift_type type)
{
    if (!id)
        return;
    buf_append_char(writer->out, (char)((id - writer->last_ids[writer->depth]) << 4 | (int)type));
    writer->last_ids[writer->depth] = id;
}

static void write_integer(struct thrift_writer *writer, int id, enum thrift_type type, int64_t value)
{
    write_field_header(writer, id, type);
    pack_varint(writer->out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

void thrift_write_bool(struct thrift_writer *writer, int id, bool value)
{
    write_field_header(writer, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_write_i8(struct thrift_writer *writer, int id, int8_t value)
{
    write_field_header(writer, id, THRIFT_I8);
    buf_append_char(writer->out, (char)value);
}

void thrift_write_i32(struct thrift_writer *writer, int id, int32_t value)
{
    write_integer(writer, id, THRIFT_I32, value);
}

void thrift_write_i64(struct thrift_writer *writer, int id, int64_t value)
{
    write_integer(writer, id, THRIFT_I64, value);
}

void thrift_write_binary(struct thrift_writer *writer, int id, struct span value)
{
    write_field_header(writer, id, THRIFT_BINARY);
    pack_span(writer->out, value);
}

void thrift_begin_list(struct thrift_writer *writer, int id, enum thrift_type element_type, size_t count)
{
    write_field_header(writer, id, THRIFT_LIST);
    buf_append_char(writer->out, (char)(MIN(count, LONG_LIST_MARKER) << 4 | element_type));
    if (count >= LONG_LIST_MARKER)
        pack_varint(writer->out, count);
}

void thrift_begin_struct(struct thrift_writer *writer, int id)
{
    write_field_header(writer, id, THRIFT_STRUCT);
    writer->last_ids[++writer->depth] = 0;
}

void thrift_end_struct(struct thrift_writer *writer)
{
    buf_append_char(writer->out, THRIFT_STOP);
    writer->depth--;
}
