/* Closes an open ledger, by folding the progress and the journal of its run into the pages. */
#pragma once

#include "runner/ledger/key_hash_list.h"
#include "runner/ledger/ledger.h"

/* Closes `ledger`; also writes its replacement entries. `pending_keys` are the keys with a pending entry or a journal
 * event, or NULL if they are not known.  Adds to `*newly_rejected`
 * the changes that were rejected for the first time. */
struct error *ledger_apply_journal(struct ledger *ledger, const struct key_hash_list *pending_keys,
                                   int64_t *newly_rejected);

/* The counts that `ledger` has once it is closed. It writes nothing, and ignores cancellation. */
struct error *ledger_count_entries(const struct ledger *ledger, struct ledger_counts *counts);
