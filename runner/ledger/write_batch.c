#include "runner/ledger/write_batch.h"

#include <stdlib.h>

enum { RECORD_DROP, RECORD_PAGE };

void write_batch_drop_page(struct buf *batch, uint64_t last_hash)
{
    buf_append_char(batch, RECORD_DROP);
    pack_u64_le(batch, last_hash);
}

void write_batch_add_page(struct buf *batch, const struct page *page)
{
    buf_append_char(batch, RECORD_PAGE);
    pack_u64_le(batch, page->last_hash);
    pack_varint(batch, (uint64_t)page->retry_count);
    pack_span(batch, page->data);
}

static struct error *write_change(void *context)
{
    struct batch_writer *writer = context;
    struct state_change *change = &writer->change;
    uint64_t *dropped = NULL;
    struct page *pages = NULL;
    for (struct unpack in = unpack_from_span(buf_get_span(&writer->batch)); in.remaining;) {
        bool is_drop = unpack_byte(&in) == RECORD_DROP;
        uint64_t last_hash = unpack_u64_le(&in);
        if (is_drop) {
            dropped = mem_grow(dropped, change->dropped_count, sizeof(*dropped));
            dropped[change->dropped_count++] = last_hash;
        } else {
            int64_t retry_count = (int64_t)unpack_varint(&in);
            pages = mem_grow(pages, change->page_count, sizeof(*pages));
            pages[change->page_count++] = (struct page){last_hash, retry_count, unpack_span(&in)};
        }
    }
    change->dropped = dropped;
    change->pages = pages;
    struct error *err = state_write(writer->state, change);
    free(dropped);
    free(pages);
    buf_free(&writer->meta);
    buf_free(&writer->progress);
    return err;
}

void batch_writer_init(struct batch_writer *writer, struct state *state)
{
    *writer = (struct batch_writer){.state = state};
}

struct error *batch_writer_start(struct batch_writer *writer, struct buf *batch,
                                 const struct write_batch_options *options)
{
    struct error *err = async_task_wait(&writer->task);
    if (err)
        return err;
    const struct buf empty_buffer = {writer->batch.data, 0, writer->batch.cap};
    writer->batch = *batch;
    *batch = empty_buffer;
    if (options->meta)
        meta_write_json(&writer->meta, options->meta);
    if (options->progress)
        delivery_progress_pack(&writer->progress, options->progress);
    writer->change = (struct state_change){.meta = buf_get_span(&writer->meta),
                                           .progress = buf_get_span(&writer->progress),
                                           .clear_pages = options->clear_pages,
                                           .clear_journal = options->clear_journal};
    writer->started_count++;
    async_task_start(&writer->task, write_change, writer);
    return NULL;
}

struct error *batch_writer_finish(struct batch_writer *writer)
{
    struct error *err = async_task_stop(&writer->task);
    buf_free(&writer->batch);
    return err;
}
