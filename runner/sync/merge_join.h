/* The diff for rows with keys: a merge join of the extract's index with the ledger, both in the order of key hashes. */
#pragma once

#include "runner/sync/change_planner.h"

/* Calls `plan_key` once for each key of the read, and for each entry in the ledger's pages that hold those keys or the
 * plan's keys; with `visits_all_keys`, for every entry. Fails on a duplicate key unless the model has `dedupe`. */
struct error *merge_join_run(const struct key_context *context, key_planner *plan_key, bool visits_all_keys,
                             struct change_set *changes);
