/* A model's stored state, for the commands that show or reset it. */
#pragma once

#include "runner/commands/command.h"
#include "runner/ledger/status.h"

struct state_snapshot {
    struct state *state;
    struct spool *spool;
    struct ledger_rows rows;
    const struct stream_ops *stream;
};

/* Reads the ledgers of `invocation->model`, or with `all_models` those of its tenant. Close it after an error too. */
struct error *state_snapshot_open(struct state_snapshot *snapshot, const struct invocation *invocation,
                                  bool all_models);
void state_snapshot_close(struct state_snapshot *snapshot);

struct ledger_query state_snapshot_make_query(const struct state_snapshot *snapshot, key_visitor *visit, void *context);
