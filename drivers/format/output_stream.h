/* A format_output that compresses its bytes and passes them to a storage writer. */
#pragma once

#include "drivers/format/format.h"

struct output_stream {
    struct format_output output; /* first, so that `flush` can find the stream */
    struct storage_writer *writer;
    struct gzip_encoder *gzip;
    struct ZSTD_CCtx_s *zstd;
    struct buf compressed;
};

/* `compression` is none, gzip or zstd. `writer` is borrowed. */
void output_stream_init(struct output_stream *stream, struct storage_writer *writer, enum compression compression);
struct error *output_stream_finish(struct output_stream *stream); /* writes all that is pending */
void output_stream_free(struct output_stream *stream);            /* accepts a zeroed `stream` */
