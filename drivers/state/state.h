/* The state database: leases, ledger pages, the journal, notes and run history. The runner's data is opaque to it.
 * Every call is short and thread-safe. */
#pragma once

#include "base/buf.h"
#include "drivers/client/connection_config.h"

struct state_settings {
    struct connection_config connection; /* for SQLite, only the URL */
    const char *tenant;
    int64_t lease_ms;
    const char *model;
    const char *directory; /* the model's directory */
    bool is_default_url;   /* the model has no state.url */
    int64_t timeout_ms;
};

struct state;

const char *state_check_url(const char *url); /* does not connect; returns the problem, or NULL */

/* With `write`, creates or migrates the tables. Without it, changes nothing, and a database that has no tables reads as
 * empty. Close `*out` even after an error. `settings` must outlive it. */
struct error *state_open(const struct state_settings *settings, bool write, struct state **out);
void state_close(struct state *state);
struct error *state_check_writable(struct state *state); /* for a state opened without `write`; writes nothing */

/* One shard's ledger. A change of the shard count or of the destination starts a new generation. */
struct ledger_row {
    int64_t id;
    const char *model;
    int64_t generation;
    int shard;
    int shards; /* 0: left by a reset, which stands for every shard */
    const char *holder;
    int64_t lease_remaining_ms; /* 0 or less: free */
    int64_t fence;
    struct span meta;
    struct span progress;
};

struct ledger_rows {
    struct pool pool;
    struct ledger_row *items; /* by model, newest generation first, then by shard */
    size_t count;
};

/* Replaces `rows` with the ledgers of the model or, with `all`, of its whole tenant. */
struct error *state_read_ledgers(struct state *state, bool all, struct ledger_rows *rows);
void ledger_rows_free(struct ledger_rows *rows);

struct lease_request {
    int shard, shards; /* shard 0 of 0 excludes every other */
    /* Returns the generation of the ledger to lease, given the model's current `rows`. */
    int64_t (*choose_generation)(const struct ledger_rows *rows, const void *context);
    const void *context;
    int64_t ledger_id, generation; /* the result; 0 unless the lease was acquired */
};

/* Acquires the lease of one shard. It waits one lease period for another holder, and returns ERROR_LEASE_HELD if that
 * one renews. Each state_write renews the lease. */
struct error *state_acquire(struct state *state, struct lease_request *request);

/* For a cancel_scope: when the acquired lease must be treated as lost. Valid until state_close. */
const _Atomic int64_t *state_get_lease_expiry(const struct state *state);

/* A page holds the entries whose key hashes are above the previous page's `last_hash`, up to its own. */
struct page {
    uint64_t last_hash;
    int64_t retry_count; /* only written */
    struct span data;
};

/* Both replace `pages` with a batch in hash order: for each page, pack_u64_le of `last_hash` and pack_span of `data`.
 * An empty batch is the end. */
struct error *state_read_pages(struct state *state, int64_t ledger, uint64_t from, bool with_retries_only, size_t limit,
                               struct buf *pages);
struct error *state_find_pages(struct state *state, int64_t ledger, const uint64_t *hashes, size_t count,
                               struct buf *pages);

/* Replaces `events` with journal part `number`, counted from 1; empty if there is none. */
struct error *state_read_journal(struct state *state, int64_t ledger, int64_t number, struct buf *events);

/* One transaction on the leased ledger. Every member is optional. It renews the lease, or fails with ERROR_LEASE_LOST
 * if another run has acquired it. */
struct state_change {
    bool clear_pages;
    const uint64_t *dropped; /* `last_hash` of the pages to delete before `pages` are inserted */
    size_t dropped_count;
    const struct page *pages;
    size_t page_count;

    struct span meta; /* `meta` and `progress` are unchanged if their `data` is NULL */
    struct span progress;
    int64_t journal_number;
    struct span journal;
    bool clear_journal;

    const char *note_name;
    struct span note;

    const char *summary; /* a run for the history */
    bool failed;
    int64_t history_ms; /* older runs are pruned */

    struct span dropped_ledgers; /* an array of int64_t: the ids of other ledgers to delete */
    bool release;                /* the lease */
};

struct error *state_write(struct state *state, const struct state_change *change);

struct error *state_read_note(struct state *state, const char *name, struct buf *value);

enum history_filter { HISTORY_ALL, HISTORY_FAILED };

/* Appends the summaries of a model's latest runs, newest first, each as a span. */
struct error *state_read_history(struct state *state, const char *model, enum history_filter filter, int64_t limit,
                                 struct buf *summaries);
