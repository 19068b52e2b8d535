/* An object's bytes in order, decompressed if it starts as gzip or zstd does. */
#pragma once

#include "drivers/storage/storage.h"

/* Set `input`; the other members start zeroed. */
struct input_stream {
    struct storage_reader *input;
    int64_t offset;
    struct buf block;
    struct span unread; /* the rest of `block` */
    struct gzip_decoder *gzip;
    struct ZSTD_DCtx_s *zstd;
    bool is_frame_complete; /* zstd only */
};

/* Appends about `limit` bytes at most, and none only at the end of the object. */
struct error *input_stream_read(struct input_stream *stream, struct buf *out, size_t limit);
void input_stream_free(struct input_stream *stream);
