#include "runner/ledger/counts.h"

#include "runner/ledger/entry_state.h"

void ledger_counts_add_entry(struct ledger_counts *counts, const struct entry *entry)
{
    struct entry acked;
    if (entry->change.state == CHANGE_PENDING) {
        acked = *entry;
        entry_acknowledge(&acked);
        entry = &acked;
    }
    counts->entries += !entry_is_empty(entry);
    counts->rows += entry->remote == REMOTE_CONFIRMED && !entry->is_foreign;
    counts->retries += entry->change.state == CHANGE_RETRY;
    counts->rejected += entry_is_rejected(entry);
    counts->deferred_deletes += entry_is_deferred_delete(entry);
    counts->resends += entry->change.is_resend;
}

void ledger_counts_add(struct ledger_counts *counts, const struct ledger_counts *other, int sign)
{
    counts->entries += sign * other->entries;
    counts->rows += sign * other->rows;
    counts->retries += sign * other->retries;
    counts->rejected += sign * other->rejected;
    counts->deferred_deletes += sign * other->deferred_deletes;
    counts->resends += sign * other->resends;
}
