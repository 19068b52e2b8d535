#include "drivers/format/parquet/compression.h"

#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#include "base/cancel.h"
#include "base/gzip.h"

#define ZSTD_LEVEL 1
#define GZIP_STEP_BYTES (64 << 10)

const char *page_codec_get_name(enum page_codec codec)
{
    static const char *const names[] = {"no", "snappy", "gzip", "LZO", "Brotli", "LZ4", "zstd", "LZ4"};
    return codec < COUNT(names) ? names[codec] : "an unknown";
}

bool page_codec_is_supported(enum page_codec codec)
{
    return codec <= CODEC_LZ4_RAW && codec != CODEC_LZO && codec != CODEC_BROTLI;
}

void page_compress(struct page_compressor *compressor, enum page_codec codec, struct span page, struct buf *out)
{
    size_t size = 0;
    switch (codec) {
    case CODEC_SNAPPY:
        size = snappy_max_compressed_length(page.len);
        snappy_compress(page.data, page.len, buf_reserve(out, size), &size);
        break;
    case CODEC_ZSTD:
        if (!compressor->zstd_encoder && !(compressor->zstd_encoder = ZSTD_createCCtx()))
            exit_immediately("out of memory", 1);
        size = ZSTD_compressBound(page.len);
        size =
            ZSTD_compressCCtx(compressor->zstd_encoder, buf_reserve(out, size), size, page.data, page.len, ZSTD_LEVEL);
        if (ZSTD_isError(size))
            exit_immediately("out of memory", 1);
        break;
    case CODEC_GZIP:
        gzip_compress(out, page, GZIP_LEVEL_BALANCED);
        break;
    default:
        buf_append_span(out, page);
    }
    out->len += size;
}

static bool decompress_gzip(struct span compressed, char *out, size_t size)
{
    struct gzip_decoder *decoder = gzip_decoder_new();
    struct buf step = {0};
    bool is_valid = true;
    do {
        step.len = 0;
        is_valid = gzip_decode(decoder, &step, &compressed, GZIP_STEP_BYTES) && step.len <= size;
        if (is_valid) {
            out = span_copy(out, buf_get_span(&step));
            size -= step.len;
        }
    } while (is_valid && step.len == GZIP_STEP_BYTES);
    is_valid = is_valid && !size && gzip_decoder_is_complete(decoder);
    buf_free(&step);
    gzip_decoder_free(decoder);
    return is_valid;
}

static bool decompress_lz4_block(struct span compressed, char *out, size_t size)
{
    return LZ4_decompress_safe(compressed.data, out, (int)compressed.len, (int)size) == (int)size;
}

/* Hadoop puts the big-endian decompressed and compressed sizes before each block. */
static bool decompress_hadoop_lz4(struct span compressed, char *out, size_t size)
{
    struct unpack in = unpack_from_span(compressed);
    while (in.remaining) {
        uint64_t sizes = be64toh(unpack_u64_le(&in));
        size_t block_size = sizes >> 32;
        struct span block = unpack_bytes(&in, (uint32_t)sizes);
        if (in.failed || block_size > size || !decompress_lz4_block(block, out, block_size))
            return false;
        out += block_size;
        size -= block_size;
    }
    return !size;
}

bool page_decompress(struct page_compressor *compressor, enum page_codec codec, struct span compressed, char *out,
                     size_t size)
{
    size_t actual_size = size;
    if (!compressed.len)
        return !size;
    switch (codec) {
    case CODEC_SNAPPY:
        return snappy_uncompress(compressed.data, compressed.len, out, &actual_size) == SNAPPY_OK &&
               actual_size == size;
    case CODEC_ZSTD:
        if (!compressor->zstd_decoder && !(compressor->zstd_decoder = ZSTD_createDCtx()))
            exit_immediately("out of memory", 1);
        return ZSTD_decompressDCtx(compressor->zstd_decoder, out, size, compressed.data, compressed.len) == size;
    case CODEC_GZIP:
        return decompress_gzip(compressed, out, size);
    case CODEC_LZ4: /* parquet-java writes Hadoop's framing under this code, and other writers a bare block */
        return decompress_hadoop_lz4(compressed, out, size) || decompress_lz4_block(compressed, out, size);
    case CODEC_LZ4_RAW:
        return decompress_lz4_block(compressed, out, size);
    default:
        memcpy(out, compressed.data, MIN(size, compressed.len));
        return compressed.len == size;
    }
}

void page_compressor_free(struct page_compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd_encoder);
    ZSTD_freeDCtx(compressor->zstd_decoder);
    *compressor = (struct page_compressor){0};
}
