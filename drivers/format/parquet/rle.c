#include "drivers/format/parquet/rle.h"

#define GROUP_SIZE 8 /* values are bit-packed in groups of this many */
#define REPEATED_RUN_MIN 16

void rle_start_run(struct rle_decoder *decoder)
{
    struct unpack *in = &decoder->in;
    uint64_t header = unpack_varint(in);
    uint64_t count = (uint32_t)(header >> 1);
    decoder->packed = NULL;
    decoder->repeated_value = 0;
    decoder->bit_offset = 0;
    decoder->run_remaining = header & 1 ? count * GROUP_SIZE : count;
    if (!(header & 1)) {
        struct span value = unpack_bytes(in, (decoder->bit_width + 7) / 8);
        memcpy(&decoder->repeated_value, value.data, value.len);
    } else if (decoder->bit_width) {
        /* Some writers omit the padding of the last group. */
        struct span packed = unpack_bytes(in, MIN(count * decoder->bit_width, in->remaining));
        decoder->packed = packed.data;
        decoder->run_remaining = packed.len * 8 / decoder->bit_width;
    }
    if (in->failed || !decoder->run_remaining)
        *decoder = (struct rle_decoder){.in.failed = true, .run_remaining = UINT64_MAX};
}

static ALWAYS_INLINE uint32_t get_value(const char *values, size_t value_size, size_t index)
{
    uint16_t value = 0;
    memcpy(&value, values + index * value_size, value_size);
    return value;
}

static ALWAYS_INLINE void write_packed_run(struct buf *out, const char *values, size_t value_size, size_t count,
                                           unsigned bit_width)
{
    size_t group_count = (count + GROUP_SIZE - 1) / GROUP_SIZE;
    if (!group_count)
        return;
    pack_varint(out, group_count << 1 | 1);
    size_t size = group_count * bit_width;
    char *to = memset(buf_reserve(out, size + sizeof(uint64_t)), 0, size);
    uint64_t word = 0;
    unsigned used_bits = 0;
    for (size_t i = 0; i < count; i++) {
        word |= (uint64_t)get_value(values, value_size, i) << used_bits;
        used_bits += bit_width;
        memcpy(to, &word, sizeof(word));
        to += used_bits / 8;
        word >>= used_bits & ~7U;
        used_bits %= 8;
    }
    out->len += size;
}

static ALWAYS_INLINE void write_runs(struct buf *out, const char *values, size_t value_size, size_t count,
                                     unsigned bit_width)
{
    size_t packed_start = 0;
    /* A bit-packed run holds whole groups, so a repeated run starts only at a group's boundary. */
    for (size_t start = 0; start < count;) {
        uint32_t value = get_value(values, value_size, start);
        size_t end = start + 1;
        while (end < count && get_value(values, value_size, end) == value)
            end++;
        if (end - start < REPEATED_RUN_MIN) {
            start += GROUP_SIZE;
            continue;
        }
        write_packed_run(out, values + packed_start * value_size, value_size, start - packed_start, bit_width);
        pack_varint(out, (end - start) << 1);
        buf_append(out, &value, (bit_width + 7) / 8);
        packed_start = start = end;
    }
    if (packed_start < count)
        write_packed_run(out, values + packed_start * value_size, value_size, count - packed_start, bit_width);
}

void rle_write_values(struct buf *out, struct span values, size_t value_size, unsigned bit_width)
{
    if (value_size == sizeof(uint8_t))
        write_runs(out, values.data, sizeof(uint8_t), values.len, bit_width);
    else
        write_runs(out, values.data, sizeof(uint16_t), values.len / sizeof(uint16_t), bit_width);
}
