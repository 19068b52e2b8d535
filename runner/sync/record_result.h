/* Phase 6 of a cycle: records what became of the changes, and where the next read starts. */
#pragma once

#include "runner/sync/delivery.h"

/* Closes the ledger. It stays open for the next run if a signal leaves no time, if only the destination knows the
 * outcome, or if jobs are still running. */
struct error *record_outcomes(struct session *session, const struct read_plan *plan, const struct change_set *changes,
                              const struct delivery_result *result);

/* Marks the run as finished in the ledger's meta, once every row that was read is acknowledged or stored as rejected.
 */
void record_finished_run(struct session *session, const struct read_plan *plan, const struct extract *extract);
