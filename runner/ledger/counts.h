/* How many entries of each kind a ledger has. */
#pragma once

#include <stdint.h>

struct entry;

struct ledger_counts {
    int64_t entries;
    int64_t rows;    /* keys that the destination has acknowledged */
    int64_t retries; /* changes that are unsent, in doubt or rejected */
    int64_t rejected;
    int64_t deferred_deletes; /* see entry_is_deferred_delete */
    int64_t resends;          /* see entry_change.is_resend */
};

/* A pending change counts as acknowledged, so that a delivery without exceptions needs no recount. */
void ledger_counts_add_entry(struct ledger_counts *counts, const struct entry *entry);

/* Adds `other` to `counts`, or subtracts it if `sign` is -1. */
void ledger_counts_add(struct ledger_counts *counts, const struct ledger_counts *other, int sign);
