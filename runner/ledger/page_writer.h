/* Rewrites the pages that an iterator reads, in transactions that each leave every key in the ledger. Unless the writer
 * is eager, the new pages wait in the spool, so that the state is untouched until page_writer_commit. */
#pragma once

#include "runner/ledger/page_iterator.h"
#include "runner/ledger/write_batch.h"

struct page_writer;

/* `run_number` is stored in each new page. */
struct page_writer *page_writer_new(const struct page_iterator *iterator, int64_t run_number) NEVER_NULL;
void page_writer_free(struct page_writer *writer);

/* Adds `entry`, unless it is empty, to what replaces the iterator's current page. Entries come in the order of their
 * key hashes. The page is written only if some entry `is_modified`, or the iterator says that the page is. */
struct error *page_writer_put(struct page_writer *writer, const struct entry *entry, bool is_modified);
struct error *page_writer_end_page(struct page_writer *writer);

bool page_writer_has_changes(const struct page_writer *writer);

/* The counts of the whole ledger once the pages are written. */
struct ledger_counts page_writer_get_counts(const struct page_writer *writer);

/* Writes the pages: `first` with the first transaction, and `last` with the last. */
struct error *page_writer_commit(struct page_writer *writer, const struct write_batch_options *first,
                                 const struct write_batch_options *last);

/* From now on, pages are written while the iteration goes on. What `first` points to must outlive `writer`. */
void page_writer_write_eagerly(struct page_writer *writer, const struct write_batch_options *first);

/* Stops writing. Returns true if some pages may have been written. */
bool page_writer_abort(struct page_writer *writer);
