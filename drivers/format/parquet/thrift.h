/* Thrift's compact protocol, in which Parquet stores its metadata. Invalid input sets `in->failed`. */
#pragma once

#include "base/buf.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

struct thrift_field {
    int32_t id;
    enum thrift_type type;
};

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Advances `field`, which starts zeroed, to a struct's next field. The caller then reads or skips its value. */
bool thrift_next_field(struct unpack *in, struct thrift_field *field);

int32_t thrift_read_i32(struct unpack *in, struct thrift_field field);
int64_t thrift_read_i64(struct unpack *in, struct thrift_field field);
struct span thrift_read_binary(struct unpack *in, struct thrift_field field);
void thrift_expect_struct(struct unpack *in, struct thrift_field field);
size_t thrift_read_struct_count(struct unpack *in, struct thrift_field field); /* the header of a list of structs */
void thrift_skip_value(struct unpack *in, struct thrift_field field);

#define THRIFT_WRITER_DEPTH_MAX 8

/* Set `out` and zero the rest. */
struct thrift_writer {
    struct buf *out;
    int depth;
    int last_ids[THRIFT_WRITER_DEPTH_MAX];
};

/* Fields are written in order of `id`, at most 15 apart. An `id` of 0 writes a list's element or a top-level value. */
void thrift_write_bool(struct thrift_writer *writer, int id, bool value);
void thrift_write_i8(struct thrift_writer *writer, int id, int8_t value);
void thrift_write_i32(struct thrift_writer *writer, int id, int32_t value);
void thrift_write_i64(struct thrift_writer *writer, int id, int64_t value);
void thrift_write_binary(struct thrift_writer *writer, int id, struct span value);
void thrift_begin_list(struct thrift_writer *writer, int id, enum thrift_type element_type, size_t count);
void thrift_begin_struct(struct thrift_writer *writer, int id);
void thrift_end_struct(struct thrift_writer *writer);
