#include "drivers/format/output_stream.h"

#include <zstd.h>

#include "base/cancel.h"
#include "base/gzip.h"

#define WRITE_BYTES (256 << 10)

static void encode_zstd(ZSTD_CCtx *context, struct buf *out, struct span bytes, bool is_last)
{
    ZSTD_inBuffer input = {bytes.data, bytes.len, 0};
    size_t unflushed_size = 0;
    do {
        ZSTD_outBuffer output = {buf_reserve(out, WRITE_BYTES), WRITE_BYTES, 0};
        unflushed_size = ZSTD_compressStream2(context, &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(unflushed_size))
            exit_immediately("out of memory", 1);
        out->len += output.pos;
    } while (is_last ? unflushed_size > 0 : input.pos < input.size);
}

static struct error *write_pending(struct output_stream *stream, bool is_last)
{
    struct span bytes = buf_get_span(&stream->output.pending);
    stream->output.pending.len = 0;
    stream->compressed.len = 0;
    if (stream->gzip)
        gzip_encode(stream->gzip, &stream->compressed, bytes, is_last);
    else if (stream->zstd)
        encode_zstd(stream->zstd, &stream->compressed, bytes, is_last);
    struct error *err =
        stream->writer->write(stream->writer, stream->gzip || stream->zstd ? buf_get_span(&stream->compressed) : bytes);
    return err ? err : cancel_check();
}

static struct error *flush_output(struct format_output *output)
{
    return output->pending.len < WRITE_BYTES ? NULL : write_pending((struct output_stream *)output, false);
}

void output_stream_init(struct output_stream *stream, struct storage_writer *writer, enum compression compression)
{
    *stream = (struct output_stream){.output.flush = flush_output, .writer = writer};
    if (compression == COMPRESSION_GZIP)
        stream->gzip = gzip_encoder_new(GZIP_LEVEL_BALANCED);
    if (compression != COMPRESSION_ZSTD)
        return;
    if (!(stream->zstd = ZSTD_createCCtx()))
        exit_immediately("out of memory", 1);
    ZSTD_CCtx_setParameter(stream->zstd, ZSTD_c_checksumFlag, 1);
}

struct error *output_stream_finish(struct output_stream *stream)
{
    return write_pending(stream, true);
}

void output_stream_free(struct output_stream *stream)
{
    gzip_encoder_free(stream->gzip);
    ZSTD_freeCCtx(stream->zstd);
    buf_free(&stream->output.pending);
    buf_free(&stream->compressed);
}
