/* Decodes the values of one data page, in any encoding, to their PLAIN bytes. A BOOLEAN is one byte, and a BYTE_ARRAY
 * has no length prefix. */
#pragma once

#include "drivers/format/parquet/delta.h"
#include "drivers/format/parquet/rle.h"
#include "drivers/format/parquet/specification.h"

struct page_dictionary {
    const char *data;        /* the PLAIN values; NULL if the column chunk has no dictionary */
    const uint32_t *offsets; /* of each BYTE_ARRAY's length prefix, and of the end */
    uint32_t count;
};

/* Set `physical` and `width`, and zero the rest. */
struct value_decoder {
    enum physical_type physical;
    uint32_t width; /* see parquet_get_value_width */
    struct page_dictionary dictionary;

    enum parquet_encoding encoding;
    struct unpack in; /* `in.failed` is set once a value could not be decoded */
    struct rle_decoder indexes;
    struct delta_decoder deltas; /* the values, or their lengths */
    struct delta_decoder prefix_lengths;
    size_t value_index; /* PLAIN booleans and BYTE_STREAM_SPLIT */
    struct buf value;
};

/* Returns false if `encoding` is unknown or is not defined for the type. `in` needs BIT_PACKING_PADDING. */
bool value_decoder_start(struct value_decoder *decoder, enum parquet_encoding encoding, struct unpack in);

struct span value_decoder_read_other(struct value_decoder *decoder); /* only for value_decoder_read */

static inline struct span unpack_byte_array(struct unpack *in)
{
    uint32_t length = 0;
    struct span prefix = unpack_bytes(in, sizeof(length));
    if (prefix.len)
        memcpy(&length, prefix.data, sizeof(length));
    return unpack_bytes(in, length);
}

/* The value is valid until the next call, unless that sets `in.failed`. */
static ALWAYS_INLINE struct span value_decoder_read(struct value_decoder *decoder)
{
    if (decoder->encoding == PARQUET_PLAIN && decoder->physical != PHYSICAL_BOOLEAN)
        return decoder->width ? unpack_bytes(&decoder->in, decoder->width) : unpack_byte_array(&decoder->in);
    if (decoder->encoding != PARQUET_RLE_DICTIONARY)
        return value_decoder_read_other(decoder);
    const struct page_dictionary *dictionary = &decoder->dictionary;
    size_t index = rle_read_value(&decoder->indexes);
    if (index >= dictionary->count || decoder->indexes.in.failed) {
        decoder->in.failed = true;
        return (struct span){"", 0};
    }
    if (decoder->width)
        return (struct span){dictionary->data + index * decoder->width, decoder->width};
    size_t start = dictionary->offsets[index] + sizeof(uint32_t);
    return (struct span){dictionary->data + start, dictionary->offsets[index + 1] - start};
}
