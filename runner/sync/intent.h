/* Phase 4 of a cycle: the write-ahead intent. Once it is stored, a kill leaves a record of every row that may have been
 * sent. */
#pragma once

#include "runner/sync/change_set.h"

/* It must not move once it is initialized, and must outlive the change set. */
struct intent {
    struct meta opening_meta; /* holds from the first page that is written */
    struct write_batch_options first_write;
    bool is_eager; /* the ledger is empty, so its pages can be written during the diff and deleted if that fails */
};

void intent_init(struct intent *intent, const struct session *session, const struct read_plan *plan,
                 const struct extract *extract);

/* Deletes the pages that were written during the diff. Errors are ignored: the entries then stay pending with nothing
 * dispatched, and recovery treats them as unsent. */
void intent_roll_back(struct session *session, struct change_set *changes);

/* True if the destination must be called. A file or table may need that with no changed row. */
bool is_delivery_needed(const struct session *session, const struct read_plan *plan, const struct extract *extract,
                        const struct change_set *changes);

/* Writes the change set's pages and opens the ledger. With no page to write and no delivery, it writes nothing. */
struct error *intent_write(struct intent *intent, struct session *session, const struct read_plan *plan,
                           struct change_set *changes, bool delivers);
