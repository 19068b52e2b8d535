/* Returns the changes of one pass of a change set, in the order of their sequence numbers. */
#pragma once

#include "runner/sync/change_set.h"

struct change_iterator {
    const struct model *model;
    const struct extract *extract;
    const struct change_set *changes;

    enum delivery_pass pass;
    uint64_t next_row, end_row; /* the rows of a pass whose changes need not have a detail */
    bool is_detail_current;
    struct record_file_reader rows;
    struct buf row_name, row_key;
};

void change_iterator_init(struct change_iterator *iterator, const struct model *model, const struct extract *extract,
                          const struct change_set *changes);
void change_iterator_free(struct change_iterator *iterator);

struct error *change_iterator_seek(struct change_iterator *iterator, enum delivery_pass pass);

/* Sets `change`, less what its row holds, and its `*sequence`; or clears `*more` at the end of the pass. */
struct error *change_iterator_next(struct change_iterator *iterator, struct change *change, uint64_t *sequence,
                                   bool *more);

/* Adds the row's key, hash and record to `change`. `*problem` is empty unless the row is invalid. */
struct error *change_iterator_load_row(struct change_iterator *iterator, struct change *change, struct span *problem);
