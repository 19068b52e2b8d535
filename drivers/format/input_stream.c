#include "drivers/format/input_stream.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/cancel.h"
#include "base/gzip.h"

#define ZSTD_WINDOW_LOG_LIMIT 25 /* the decoder allocates the window, so 32 MiB is what the memory budget allows */
#define DAMAGED_HINT "restore or export the file again; if it is still being written, run again when it is complete"

static void detect_compression(struct input_stream *stream)
{
    const struct buf *block = &stream->block;
    if (block->len >= 2 && memcmp(block->data, "\x1f\x8b", 2) == 0)
        stream->gzip = gzip_decoder_new();
    if (block->len < 4 || memcmp(block->data, "\x28\xb5\x2f\xfd", 4) != 0)
        return;
    if (!(stream->zstd = ZSTD_createDCtx()))
        exit_immediately("out of memory", 1);
    ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_LIMIT);
}

static struct error *read_block(struct input_stream *stream)
{
    struct storage_reader *input = stream->input;
    size_t length = (size_t)MIN(input->size - stream->offset, (int64_t)input->preferred_read_size);
    stream->block.len = 0;
    struct error *err = input->read(input, stream->offset, length, &stream->block);
    if (err)
        return err;
    if (!stream->offset)
        detect_compression(stream);
    stream->offset += (int64_t)length;
    stream->unread = buf_get_span(&stream->block);
    return NULL;
}

static struct error *decode_zstd(struct input_stream *stream, struct buf *out, size_t limit)
{
    if (stream->is_frame_complete && !stream->unread.len)
        return NULL;
    ZSTD_inBuffer input = {stream->unread.data, stream->unread.len, 0};
    ZSTD_outBuffer output = {buf_reserve(out, limit), limit, 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &output, &input);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return error_new(ERROR_LIMIT, RETRY_NEVER, "compress it without zstd's --long and --ultra options",
                         "%s has a zstd window larger than %d MiB", stream->input->name,
                         1 << (ZSTD_WINDOW_LOG_LIMIT - 20));
    if (ZSTD_isError(result))
        return error_new(ERROR_SOURCE, RETRY_NEVER, DAMAGED_HINT, "%s is damaged: its zstd data is invalid (%s)",
                         stream->input->name, ZSTD_getErrorName(result));
    stream->is_frame_complete = result == 0;
    stream->unread = (struct span){stream->unread.data + input.pos, input.size - input.pos};
    out->len += output.pos;
    return NULL;
}

static struct error *decode_block(struct input_stream *stream, struct buf *out, size_t limit)
{
    if (stream->zstd)
        return decode_zstd(stream, out, limit);
    if (stream->gzip && !gzip_decode(stream->gzip, out, &stream->unread, limit))
        return error_new(ERROR_SOURCE, RETRY_NEVER, DAMAGED_HINT, "%s is damaged: its gzip data is invalid",
                         stream->input->name);
    if (!stream->gzip) {
        struct unpack in = unpack_from_span(stream->unread);
        buf_append_span(out, unpack_bytes(&in, MIN(limit, in.remaining)));
        stream->unread = (struct span){in.at, in.remaining};
    }
    return NULL;
}

static struct error *check_complete(const struct input_stream *stream)
{
    if (stream->gzip ? gzip_decoder_is_complete(stream->gzip) : !stream->zstd || stream->is_frame_complete)
        return NULL;
    return error_new(ERROR_SOURCE, RETRY_NEVER, DAMAGED_HINT, "%s is truncated: its %s data is incomplete at byte %lld",
                     stream->input->name, stream->gzip ? "gzip" : "zstd", (long long)stream->offset);
}

struct error *input_stream_read(struct input_stream *stream, struct buf *out, size_t limit)
{
    const size_t start = out->len;
    struct error *err = NULL;
    while (!(err = cancel_check()) && !(err = decode_block(stream, out, limit)) && out->len == start) {
        if (stream->unread.len)
            continue;
        if (stream->offset == stream->input->size)
            return check_complete(stream);
        if ((err = read_block(stream)))
            break;
    }
    return err;
}

void input_stream_free(struct input_stream *stream)
{
    gzip_decoder_free(stream->gzip);
    ZSTD_freeDCtx(stream->zstd);
    buf_free(&stream->block);
}
