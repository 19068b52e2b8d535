/* Fills a new ledger from its predecessors, after the number of shards has changed. */
#pragma once

#include "runner/ledger/generations.h"

struct inheritance_rules {
    bool rows_can_change; /* a key is sent again when its row differs */

    /* The model's `once.id`, or NULL. If only some predecessors did it, it is done again if `is_once_repeatable`. */
    const char *once_id;
    bool is_once_repeatable;

    bool restores_previous_destination; /* see entry_restore_previous_destination */
};

/* Replaces the meta of `ledger`. Its state is then LEDGER_NEW if there are predecessors, else LEDGER_CLOSED. */
struct error *inherit_meta(const struct generations *generations, const struct inheritance_rules *rules,
                           struct ledger *ledger);

/* Sets the replacement entries of `ledger`. `resolve_commit` is called with each predecessor before it is read. */
struct error *inherit_entries(const struct generations *generations, const struct inheritance_rules *rules,
                              struct ledger *ledger, struct error *(*resolve_commit)(void *, struct ledger *),
                              void *context);

/* The low watermark of each predecessor. A new ledger stores only the lowest, so until it has finished a run, these
 * decide whether a pruned key was delivered. */
struct shard_watermarks {
    struct shard_watermark {
        int shard, shards;
        struct cursor_value value;
    } * items; /* newest generation first */
    size_t count;
};

struct shard_watermarks shard_watermarks_list(const struct generations *generations, const char *column,
                                              struct pool *pool);
struct cursor_value shard_watermarks_find(const struct shard_watermarks *watermarks, struct span key);
