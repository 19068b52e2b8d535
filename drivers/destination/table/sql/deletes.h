/* Deletes rows without letting a foreign key delete or change any row that should remain. */
#pragma once

#include "drivers/destination/table/sql/load.h"

/* The progress of deleting the keys in `load->removals`. A zeroed struct has nothing to delete. */
struct removal_state {
    bool is_pending;       /* some of those rows may still exist */
    struct error *blocker; /* the first foreign key violation that a delete caused */
};

/* Deletes every row of the table of `writer`, for a load that inserts them all again. */
void delete_all_rows(struct sql_load *load, const struct table_writer *writer);

/* Deletes the child rows of each staged row, and the rows that the load replaces without a key. With a key, it adds the
 * rows that are absent from a replaced table or group to `load->removals`. */
void delete_replaced_rows(struct sql_load *load, struct removal_state *state);

/* Deletes the rows of `load->removals`, except those that a foreign key still references. */
void delete_removed_rows(struct sql_load *load, struct removal_state *state);

/* Rejects each removal whose row remains. It fails the load if such a row has no change to reject. */
void reject_blocked_removals(struct sql_load *load, const struct removal_state *state, struct change_stream *stream);
