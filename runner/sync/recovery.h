/* Brings the ledger up to date before a cycle reads it. */
#pragma once

#include "runner/sync/session.h"

/* Identifies the destination, inherits the entries of a new generation, and records the outcome of an interrupted run.
 * Sets `*status` to what the destination then holds. The pipeline must be open. */
struct error *recover_ledger(struct session *session, struct destination_status *status);

/* Closes the open ledger from its progress and journal. The arguments are those of ledger_apply_journal. */
struct error *close_open_ledger(struct session *session, const struct key_hash_list *pending_keys,
                                int64_t *newly_rejected);
