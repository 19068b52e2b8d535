#include "drivers/format/parquet/value_decoder.h"

bool value_decoder_start(struct value_decoder *decoder, enum parquet_encoding encoding, struct unpack in)
{
    enum physical_type physical = decoder->physical;
    decoder->encoding = encoding == PARQUET_PLAIN_DICTIONARY ? PARQUET_RLE_DICTIONARY : encoding;
    decoder->in = in;
    decoder->value_index = decoder->value.len = 0;
    switch (decoder->encoding) {
    case PARQUET_PLAIN:
        return true;
    case PARQUET_RLE_DICTIONARY: {
        unsigned bit_width = unpack_byte(&in);
        in.failed |= bit_width > 32;
        decoder->indexes = (struct rle_decoder){.in = in, .bit_width = MIN(bit_width, 32)};
        return physical != PHYSICAL_BOOLEAN;
    }
    case PARQUET_RLE:
        decoder->indexes = (struct rle_decoder){.in = unpack_from_span(unpack_byte_array(&in)), .bit_width = 1};
        return physical == PHYSICAL_BOOLEAN;
    case PARQUET_DELTA_BINARY_PACKED:
        delta_start(&decoder->deltas, in);
        return physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64;
    case PARQUET_DELTA_LENGTH_BYTE_ARRAY:
    case PARQUET_DELTA_BYTE_ARRAY:
        if (encoding == PARQUET_DELTA_BYTE_ARRAY) {
            delta_start(&decoder->prefix_lengths, in);
            in = delta_find_end(&decoder->prefix_lengths);
        }
        delta_start(&decoder->deltas, in);
        decoder->in = delta_find_end(&decoder->deltas);
        return physical == PHYSICAL_BYTE_ARRAY || physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY;
    case PARQUET_BYTE_STREAM_SPLIT:
        return decoder->width > 0;
    default:
        return false;
    }
}

static struct span get_boolean_value(bool value)
{
    return (struct span){value ? "\1" : "", 1};
}

static struct span read_delta_byte_array(struct value_decoder *decoder)
{
    struct span value = unpack_bytes(&decoder->in, (uint32_t)delta_read_value(&decoder->deltas));
    if (decoder->encoding == PARQUET_DELTA_BYTE_ARRAY) {
        size_t prefix_length = (uint32_t)delta_read_value(&decoder->prefix_lengths);
        decoder->in.failed |= decoder->prefix_lengths.in.failed || prefix_length > decoder->value.len;
        decoder->value.len = MIN(prefix_length, decoder->value.len);
        buf_append_span(&decoder->value, value);
        value = buf_get_span(&decoder->value);
    }
    decoder->in.failed |= decoder->deltas.in.failed || (decoder->width && value.len != decoder->width);
    return value;
}

static struct span read_split_value(struct value_decoder *decoder)
{
    size_t stream_length = decoder->in.remaining / decoder->width;
    size_t index = decoder->value_index++;
    decoder->in.failed |= index >= stream_length || decoder->in.remaining % decoder->width;
    if (decoder->in.failed)
        return span_from_string("");
    char *value = buf_reserve(&decoder->value, decoder->width);
    for (size_t i = 0; i < decoder->width; i++)
        value[i] = decoder->in.at[i * stream_length + index];
    return (struct span){value, decoder->width};
}

struct span value_decoder_read_other(struct value_decoder *decoder)
{
    switch (decoder->encoding) {
    case PARQUET_PLAIN:
        decoder->in.failed |= decoder->value_index / 8 >= decoder->in.remaining;
        return get_boolean_value(!decoder->in.failed && read_packed_bits(decoder->in.at, decoder->value_index++, 1));
    case PARQUET_RLE: {
        uint32_t value = rle_read_value(&decoder->indexes);
        decoder->in.failed |= decoder->indexes.in.failed;
        return get_boolean_value(value);
    }
    case PARQUET_DELTA_BINARY_PACKED:
        delta_read_value(&decoder->deltas);
        decoder->in.failed |= decoder->deltas.in.failed;
        return (struct span){(const char *)&decoder->deltas.value, decoder->width};
    case PARQUET_BYTE_STREAM_SPLIT:
        return read_split_value(decoder);
    default:
        return read_delta_byte_array(decoder);
    }
}
