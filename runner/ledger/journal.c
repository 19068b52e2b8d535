#include "runner/ledger/journal.h"

#include "base/key.h"
#include "runner/ledger/entry_codec.h"
#include "runner/ledger/page_writer.h"

/* Applies each resend request whose key hash is at most `last_hash`: to `entry`, which may be NULL, if it has the same
 * key, and else as a new foreign entry. */
static struct error *apply_resends(struct sorter *resends, uint64_t last_hash, struct entry *entry,
                                   struct page_writer *writer, bool *is_modified)
{
    struct error *err = NULL;
    uint64_t last_added_hash = 0; /* an interrupted recovery may have stored a request twice */
    for (const struct sorted_record *head; !err && (head = sorter_peek(resends)) && head->key <= last_hash;) {
        struct unpack in = unpack_from_span(head->record);
        struct entry request;
        entry_unpack(&in, &request);
        if (entry && !entry_is_empty(entry) && key_equal(entry->key, request.key)) {
            entry_request_resend(entry, request.is_older_request_in_doubt);
            *is_modified = true;
        } else if (request.is_foreign && head->key != last_added_hash) {
            last_added_hash = head->key;
            err = page_writer_put(writer, &request, true);
        }
        if (!err)
            err = sorter_advance(resends);
    }
    return err;
}

static struct error *rewrite_page(struct page_iterator *iterator, struct sorter *resends, struct page_writer *writer)
{
    struct error *err = NULL;
    bool is_modified = false;
    for (size_t i = 0; !err && i < iterator->entry_count; i++) {
        struct entry *entry = &iterator->entries[i];
        if (!resends || !(err = apply_resends(resends, entry->key_hash, entry, writer, &is_modified)))
            err = page_writer_put(writer, entry, is_modified);
    }
    if (!err && resends)
        err = apply_resends(resends, iterator->last_hash, NULL, writer, &is_modified);
    return err ? err : page_writer_end_page(writer);
}

struct error *ledger_apply_journal(struct ledger *ledger, const struct key_hash_list *pending_keys,
                                   int64_t *newly_rejected)
{
    struct sorter *resends = ledger->resend_requests;
    bool affects_other_keys = resends || ledger_has_late_delete(ledger);
    struct page_iterator iterator;
    page_iterator_init(&iterator, ledger, (struct page_filter){.keys = affects_other_keys ? NULL : pending_keys});
    struct page_writer *writer = page_writer_new(&iterator, ledger->meta.run_number);
    const struct write_batch_options first = {.clear_pages = ledger->replacement_entries != NULL};

    page_writer_write_eagerly(writer, &first);
    struct error *err = resends ? sorter_rewind(resends) : NULL;
    while (!err && page_iterator_next(&iterator, &err))
        err = rewrite_page(&iterator, resends, writer);

    struct meta closed = ledger->meta;
    closed.state = LEDGER_CLOSED;
    closed.counts = page_writer_get_counts(writer);
    if (!err)
        err = page_writer_commit(writer, &first, &(struct write_batch_options){.meta = &closed, .clear_journal = true});
    if (!err) {
        ledger->meta = closed;
        *newly_rejected += iterator.newly_rejected_count;
        ledger_discard_run(ledger);
    }
    page_writer_free(writer);
    page_iterator_free(&iterator);
    return err;
}

static struct error *count_entry(void *counts, struct entry *entry)
{
    ledger_counts_add_entry(counts, entry);
    return NULL;
}

struct error *ledger_count_entries(const struct ledger *ledger, struct ledger_counts *counts)
{
    *counts = ledger->meta.counts;
    if (ledger->meta.state != LEDGER_OPEN)
        return NULL;
    *counts = (struct ledger_counts){0};
    struct page_iterator iterator;
    page_iterator_init(&iterator, ledger, (struct page_filter){0});
    iterator.ignores_cancellation = true;
    return page_iterator_visit(&iterator, count_entry, counts);
}
