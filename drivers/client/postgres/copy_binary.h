/* The framing of COPY's binary format: a header, rows of length-prefixed fields, and a trailer. It is inline because it
 * runs for every field. */
#pragma once

#include "base/buf.h"

#define PG_COPY_SIGNATURE "PGCOPY\n\377\r\n"
#define PG_COPY_TRAILER_MARK (-1) /* in place of a row's field count */
#define PG_COPY_NULL_LENGTH (-1)

/* A signed big-endian integer of 2, 4 or 8 bytes. */
static inline int64_t pg_load_int(const char *bytes, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    return (int64_t)be64toh(bits) >> (64 - 8 * size);
}

static inline int64_t pg_unpack_int(struct unpack *in, size_t size)
{
    struct span bytes = unpack_bytes(in, size);
    return bytes.len ? pg_load_int(bytes.data, size) : 0;
}

static inline void pg_pack_int(struct buf *out, int64_t value, size_t size)
{
    uint64_t bytes = htobe64((uint64_t)value);
    buf_append(out, (const char *)&bytes + sizeof(bytes) - size, size);
}

static inline void pg_copy_write_header(struct buf *out)
{
    buf_append(out, PG_COPY_SIGNATURE, sizeof(PG_COPY_SIGNATURE));
    pg_pack_int(out, 0, 4); /* flags */
    pg_pack_int(out, 0, 4); /* length of the header extension */
}

static inline void pg_copy_begin_row(struct buf *out, size_t field_count)
{
    pg_pack_int(out, (int64_t)field_count, 2);
}

static inline void pg_copy_write_null(struct buf *out)
{
    pg_pack_int(out, PG_COPY_NULL_LENGTH, 4);
}

static inline void pg_copy_write_field(struct buf *out, struct span value)
{
    pg_pack_int(out, (int64_t)value.len, 4);
    buf_append_span(out, value);
}

static inline void pg_copy_write_int_field(struct buf *out, int64_t value, size_t size)
{
    pg_pack_int(out, (int64_t)size, 4);
    pg_pack_int(out, value, size);
}

/* For a field whose length is not known in advance. Returns the offset to pass to pg_copy_end_field. */
static inline size_t pg_copy_begin_field(struct buf *out)
{
    pg_pack_int(out, 0, 4);
    return out->len;
}

static inline void pg_copy_end_field(struct buf *out, size_t offset)
{
    uint32_t length = htobe32((uint32_t)(out->len - offset));
    memcpy(out->data + offset - sizeof(length), &length, sizeof(length));
}

static inline void pg_copy_write_trailer(struct buf *out)
{
    pg_pack_int(out, PG_COPY_TRAILER_MARK, 2);
}

/* Each message of COPY TO holds one row or the trailer. The first message starts with the header. Invalid or truncated
 * input sets `in->failed`. */
static inline void pg_copy_read_header(struct unpack *in)
{
    const struct span signature = {PG_COPY_SIGNATURE, sizeof(PG_COPY_SIGNATURE)};
    bool has_signature = span_equal(unpack_bytes(in, signature.len), signature);
    bool has_format_flags = pg_unpack_int(in, 4) >> 16 != 0;
    unpack_bytes(in, (uint64_t)pg_unpack_int(in, 4));
    in->failed |= !has_signature || has_format_flags;
}

/* Returns PG_COPY_TRAILER_MARK for the trailer. */
static inline int64_t pg_copy_read_field_count(struct unpack *in)
{
    return pg_unpack_int(in, 2);
}

/* The result's `data` is NULL for a null field. */
static inline struct span pg_copy_read_field(struct unpack *in)
{
    int64_t length = pg_unpack_int(in, 4);
    return length == PG_COPY_NULL_LENGTH ? (struct span){0} : unpack_bytes(in, (uint64_t)length);
}
