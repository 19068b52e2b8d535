/* Reads a finished result whose pages have known row counts. A few threads fetch the pages ahead, each holding a
 * bounded number of bytes however large its page is. Rows come out in order, each exactly once. */
#pragma once

#include "drivers/client/rest/client.h"

struct page_prefetcher;

struct page_plan {
    struct rest_client *rest;
    int64_t count;

    /* True: a request can start at any row of a page, and a response may stop short of its end.
     * False: every response is the whole page. */
    bool resumable;

    /* Both receive rest_settings.context, on any thread. `from` is a row index in the page; 0 unless `resumable`. */
    int64_t (*rows)(void *context, int64_t page);
    void (*url)(void *context, struct buf *url, int64_t page, int64_t from);
};

struct page_prefetcher *page_prefetcher_start(const struct page_plan *plan) NEVER_NULL;

/* `*row` is valid until the next call. It is NULL once every page has arrived with its expected row count. */
struct error *page_prefetcher_next_row(struct page_prefetcher *pages, yyjson_val **row);

void page_prefetcher_free(struct page_prefetcher *pages);
