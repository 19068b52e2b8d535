#include "runner/ledger/page_writer.h"

#include <assert.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "runner/ledger/entry_codec.h"
#include "spool/record_file.h"

/* PostgreSQL moves a value out of its row, and compresses it, at 2 KB. A new page has room to grow below that. */
#define NEW_PAGE_BYTES 1300
#define PAGE_BYTES_MAX 1900
#define PAGE_BYTES_MIN 400
#define BATCH_BYTES (2 << 20)

struct page_writer {
    const struct page_iterator *iterator;
    int64_t run_number;
    struct ledger_counts counts;

    struct buf entries; /* not yet in a page */
    bool is_modified;
    uint64_t last_hash;
    int64_t retries_before; /* counts.retries where `entries` starts */
    struct {
        size_t len; /* 0 until `entries` fill a page */
        uint64_t last_hash;
        int64_t retry_count;
    } split;

    struct buf dropped_pages; /* records for old pages whose entries are still in `entries` */
    struct buf page;
    struct buf batch;
    struct record_file *spooled_batches;
    struct batch_writer batch_writer;
    bool is_eager;
    struct write_batch_options first;
};

struct page_writer *page_writer_new(const struct page_iterator *iterator, int64_t run_number)
{
    struct page_writer *writer = mem_new(sizeof(*writer));
    writer->iterator = iterator;
    writer->run_number = run_number;
    batch_writer_init(&writer->batch_writer, iterator->ledger->state);
    writer->spooled_batches = record_file_new(iterator->ledger->spool, (struct record_file_format){.block_size = 1});
    return writer;
}

void page_writer_free(struct page_writer *writer)
{
    if (!writer)
        return;
    error_free(batch_writer_finish(&writer->batch_writer));
    buf_free(&writer->entries);
    buf_free(&writer->dropped_pages);
    buf_free(&writer->page);
    buf_free(&writer->batch);
    record_file_free(writer->spooled_batches);
    free(writer);
}

static void discard_entries(struct page_writer *writer, size_t len, int64_t retry_count)
{
    buf_drop_prefix(&writer->entries, len);
    writer->retries_before = retry_count;
    writer->split.len = 0;
}

static struct error *write_batch(struct page_writer *writer, struct buf *batch, const struct write_batch_options *first)
{
    return batch_writer_start(&writer->batch_writer, batch,
                              writer->batch_writer.started_count ? &(struct write_batch_options){0} : first);
}

/* Makes a page of the first `len` bytes. An old page is dropped in the transaction that writes the last of its entries.
 */
static struct error *emit_page(struct page_writer *writer, size_t len, uint64_t last_hash, int64_t retry_count)
{
    buf_append_span(&writer->batch, buf_get_span(&writer->dropped_pages));
    writer->dropped_pages.len = 0;
    if (len) {
        writer->page.len = 0;
        page_pack(&writer->page, writer->run_number, (struct span){writer->entries.data, len});
        write_batch_add_page(&writer->batch, &(struct page){last_hash, retry_count - writer->retries_before,
                                                            buf_get_span(&writer->page)});
        discard_entries(writer, len, retry_count);
    }
    if (writer->batch.len < BATCH_BYTES)
        return NULL;
    struct error *err = NULL;
    if (writer->is_eager)
        err = write_batch(writer, &writer->batch, &writer->first);
    else if (writer->batch_writer.state)
        err = record_file_append(writer->spooled_batches, buf_get_span(&writer->batch));
    writer->batch.len = 0;
    return err ? err : cancel_check();
}

struct error *page_writer_put(struct page_writer *writer, const struct entry *entry, bool is_modified)
{
    writer->is_modified |= is_modified;
    if (entry_is_empty(entry))
        return NULL;
    if (!writer->split.len && writer->entries.len >= NEW_PAGE_BYTES && entry->key_hash != writer->last_hash) {
        writer->split.len = writer->entries.len;
        writer->split.last_hash = writer->last_hash;
        writer->split.retry_count = writer->counts.retries;
    }
    assert(entry_is_valid(entry));
    entry_pack(&writer->entries, entry);
    ledger_counts_add_entry(&writer->counts, entry);
    writer->last_hash = entry->key_hash;
    if (!writer->split.len || writer->entries.len <= PAGE_BYTES_MAX)
        return NULL;
    writer->is_modified = true;
    return emit_page(writer, writer->split.len, writer->split.last_hash, writer->split.retry_count);
}

struct error *page_writer_end_page(struct page_writer *writer)
{
    const struct page_iterator *iterator = writer->iterator;
    if (!writer->is_modified && !iterator->is_modified) {
        discard_entries(writer, writer->entries.len, writer->counts.retries);
        return NULL;
    }
    if (iterator->is_stored)
        write_batch_drop_page(&writer->dropped_pages, iterator->last_hash);
    /* A small page is merged into the next one, if the iterator is sure to read that. */
    writer->is_modified = writer->entries.len && writer->entries.len < PAGE_BYTES_MIN && !iterator->is_last &&
                          page_iterator_reads_all_pages(iterator);
    return writer->is_modified ? NULL
                               : emit_page(writer, writer->entries.len, iterator->last_hash, writer->counts.retries);
}

bool page_writer_has_changes(const struct page_writer *writer)
{
    return writer->batch.len || record_file_get_count(writer->spooled_batches) || writer->batch_writer.started_count;
}

struct ledger_counts page_writer_get_counts(const struct page_writer *writer)
{
    struct ledger_counts counts = writer->counts;
    if (!page_iterator_reads_all_pages(writer->iterator)) {
        ledger_counts_add(&counts, &writer->iterator->ledger->meta.counts, 1);
        ledger_counts_add(&counts, &writer->iterator->stored_counts, -1);
    }
    return counts;
}

struct error *page_writer_commit(struct page_writer *writer, const struct write_batch_options *first,
                                 const struct write_batch_options *last)
{
    struct record_file_reader reader = {.file = writer->spooled_batches};
    struct buf batch = {0};
    struct error *err = record_file_flush(writer->spooled_batches);
    for (uint64_t i = 0; !err && i < record_file_get_count(writer->spooled_batches); i++) {
        struct span bytes;
        if ((err = cancel_check()) || (err = record_file_read(&reader, i, &bytes)))
            break;
        buf_set(&batch, bytes);
        err = write_batch(writer, &batch, first);
    }
    record_file_reader_free(&reader);
    buf_free(&batch);
    struct write_batch_options options = *last;
    options.clear_pages |= !writer->batch_writer.started_count && first->clear_pages;
    options.clear_journal |= !writer->batch_writer.started_count && first->clear_journal;
    if (!err && writer->batch_writer.state)
        err = batch_writer_start(&writer->batch_writer, &writer->batch, &options);
    return error_keep_first(err, batch_writer_finish(&writer->batch_writer));
}

void page_writer_write_eagerly(struct page_writer *writer, const struct write_batch_options *first)
{
    writer->is_eager = writer->batch_writer.state != NULL;
    writer->first = *first;
}

bool page_writer_abort(struct page_writer *writer)
{
    error_free(batch_writer_finish(&writer->batch_writer));
    return writer->batch_writer.started_count > 0;
}
