#include "drivers/format/parquet/delta.h"

#include "drivers/format/parquet/rle.h"
#include "drivers/format/parquet/thrift.h"

void delta_start(struct delta_decoder *decoder, struct unpack in)
{
    *decoder = (struct delta_decoder){.is_first_pending = true};
    uint64_t block_size = unpack_varint(&in);
    decoder->miniblock_count = unpack_varint(&in);
    decoder->remaining_count = unpack_varint(&in);
    decoder->value = (uint64_t)zigzag_decode(unpack_varint(&in));
    decoder->miniblock_size = decoder->miniblock_count ? block_size / decoder->miniblock_count : 0;
    in.failed |= block_size > INT32_MAX || !decoder->miniblock_size || decoder->miniblock_size % 8;
    decoder->in = in;
}

static bool start_miniblock(struct delta_decoder *decoder)
{
    struct unpack *in = &decoder->in;
    if (!decoder->bit_widths.remaining) {
        decoder->min_delta = (uint64_t)zigzag_decode(unpack_varint(in));
        decoder->bit_widths = unpack_from_span(unpack_bytes(in, decoder->miniblock_count));
    }
    decoder->bit_width = unpack_byte(&decoder->bit_widths);
    decoder->miniblock_remaining = decoder->miniblock_size;
    /* Some writers omit the padding of the last miniblock. */
    uint64_t used_bits = MIN(decoder->miniblock_size, decoder->remaining_count) * decoder->bit_width;
    in->failed |= decoder->bit_width > 64 || (used_bits + 7) / 8 > in->remaining;
    decoder->packed = in->at;
    unpack_bytes(in, MIN(decoder->miniblock_size / 8 * decoder->bit_width, in->remaining));
    return !in->failed;
}

uint64_t delta_read_value(struct delta_decoder *decoder)
{
    decoder->in.failed |= !decoder->remaining_count;
    if (decoder->in.failed)
        return 0;
    if (decoder->is_first_pending) {
        decoder->is_first_pending = false;
    } else if (decoder->miniblock_remaining || start_miniblock(decoder)) {
        unsigned width = decoder->bit_width;
        uint64_t offset = (decoder->miniblock_size - decoder->miniblock_remaining--) * width;
        uint64_t delta = read_packed_bits(decoder->packed, offset, MIN(width, 32));
        if (width > 32)
            delta |= read_packed_bits(decoder->packed, offset + 32, width - 32) << 32;
        decoder->value += decoder->min_delta + delta;
    }
    decoder->remaining_count--;
    return decoder->value;
}

struct unpack delta_find_end(const struct delta_decoder *decoder)
{
    struct delta_decoder copy = *decoder;
    copy.remaining_count -= copy.remaining_count > 0;
    while (copy.remaining_count && !copy.in.failed && start_miniblock(&copy))
        copy.remaining_count -= MIN(copy.remaining_count, copy.miniblock_size);
    return copy.in;
}
