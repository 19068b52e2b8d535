/* A write batch is what one transaction does to a ledger's pages, packed so that it can wait in the spool. */
#pragma once

#include "base/async_task.h"
#include "runner/ledger/ledger.h"

void write_batch_drop_page(struct buf *batch, uint64_t last_hash);
void write_batch_add_page(struct buf *batch, const struct page *page);

/* What else the batch's transaction stores. Each member is optional. */
struct write_batch_options {
    const struct meta *meta;
    const struct delivery_progress *progress;
    bool clear_pages;
    bool clear_journal;
};

/* Writes batches in order on another thread, each while the caller builds the next. */
struct batch_writer {
    struct state *state;
    int64_t started_count;

    struct async_task task;
    struct buf batch, meta, progress;
    struct state_change change;
};

void batch_writer_init(struct batch_writer *writer, struct state *state);

/* Waits for the previous batch. Unless that failed, takes the bytes of `batch` and starts to write them. */
struct error *batch_writer_start(struct batch_writer *writer, struct buf *batch,
                                 const struct write_batch_options *options);

/* Waits for the last batch, and frees the writer's memory. */
struct error *batch_writer_finish(struct batch_writer *writer);
