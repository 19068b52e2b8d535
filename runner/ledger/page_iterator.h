/* Reads a ledger page by page, in the order of key hashes, and resolves each pending entry to its outcome. */
#pragma once

#include "runner/ledger/entry_state.h"
#include "runner/ledger/key_hash_list.h"
#include "runner/ledger/ledger.h"

/* Which pages to read. Other pages may be returned too. */
struct page_filter {
    const struct key_hash_list *keys; /* sorted; NULL for all */
    bool has_retries;
};

struct page_iterator {
    const struct ledger *ledger;
    struct page_filter filter;

    /* Optional, set after page_iterator_init. Called for each pending entry of the open run, before it is resolved. */
    struct error *(*on_pending)(void *context, const struct entry *entry, const struct outcome_report *report);
    void *context;
    bool ignores_cancellation;

    /* The current page. The last one always ends at UINT64_MAX, and need not be stored. */
    uint64_t last_hash;
    bool is_stored;
    bool is_modified; /* its entries differ from what the stored page means once the ledger is closed */
    bool is_last;
    struct entry *entries;
    size_t entry_count;

    struct ledger_counts stored_counts; /* of the pages so far, before they were resolved */
    int64_t newly_rejected_count;

    /* Private. */
    bool is_started;
    size_t next_key_index;
    size_t entry_capacity;
    struct buf batch;
    size_t batch_page_limit;
    struct unpack unread_pages;
    struct buf event_bytes;
    struct journal_event *events;
};

void page_iterator_init(struct page_iterator *iterator, const struct ledger *ledger, struct page_filter filter);
void page_iterator_free(struct page_iterator *iterator);

/* Returns false at the end, or after it sets `*err`. */
bool page_iterator_next(struct page_iterator *iterator, struct error **err);
bool page_iterator_reads_all_pages(const struct page_iterator *iterator);

typedef struct error *entry_visitor(void *context, struct entry *entry);

/* Calls `visit`, unless it is NULL, for each nonempty entry of the remaining pages, and frees `iterator`. */
struct error *page_iterator_visit(struct page_iterator *iterator, entry_visitor *visit, void *context);

/* A stored page is a checksum, the number of the run that wrote it, and its packed `entries`. */
void page_pack(struct buf *out, int64_t run_number, struct span entries);

/* Makes the stored page `data` the current page. */
struct error *page_iterator_load_page(struct page_iterator *iterator, uint64_t last_hash, struct span data);
