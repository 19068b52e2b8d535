/* What differs between syncing rows by key, rows without a key, and a stream's messages. */
#pragma once

#include "runner/sync/change_set.h"

struct sync_strategy {
    /* Optional. Called before the source is opened. Sets `*is_skipped` if it has done all that the cycle needs. */
    struct error *(*begin_cycle)(struct session *session, enum cycle_kind cycle, bool *is_skipped);

    /* Narrows `plan`, which starts as a full scan. */
    struct error *(*plan_read)(struct session *session, struct read_plan *plan);

    struct row_handler row_handler;

    /* Fills `changes`, which change_set_init has prepared. */
    struct error *(*compute_changes)(struct session *session, const struct read_plan *plan,
                                     const struct extract *extract, struct change_set *changes);

    /* Optional. Updates the ledger's meta, once every row that was read is acknowledged or stored as rejected. */
    struct error *(*save_checkpoint)(struct session *session, const struct read_plan *plan,
                                     const struct extract *extract, const struct change_set *changes);

    /* Optional. Frees session.strategy_state. */
    void (*close)(struct session *session);
};

extern const struct sync_strategy keyed_strategy, keyless_strategy, stream_strategy, change_capture_strategy;

/* The row_handler.can_reject of both strategies for rows with a primary key. */
bool keyed_strategy_can_reject(struct row_context *context, bool is_identified);

const struct sync_strategy *sync_strategy_select(const struct model *model);
void sync_strategy_close(struct session *session);
