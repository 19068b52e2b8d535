/* The compression of one page. */
#pragma once

#include "base/buf.h"
#include "drivers/format/parquet/specification.h"

/* State that is reused between pages. Starts zeroed, and belongs to one thread. */
struct page_compressor {
    struct ZSTD_CCtx_s *zstd_encoder;
    struct ZSTD_DCtx_s *zstd_decoder;
};

const char *page_codec_get_name(enum page_codec codec);
bool page_codec_is_supported(enum page_codec codec);

/* Appends `page` in CODEC_NONE, CODEC_SNAPPY, CODEC_GZIP or CODEC_ZSTD. */
void page_compress(struct page_compressor *compressor, enum page_codec codec, struct span page, struct buf *out);

/* Returns false unless `compressed` is valid and decompresses to exactly `size` bytes. */
bool page_decompress(struct page_compressor *compressor, enum page_codec codec, struct span compressed, char *out,
                     size_t size);

void page_compressor_free(struct page_compressor *compressor);
