/* What can happen to a batch after a response. Each function takes ownership of `batch`, which is not in the queue. An
 * error ends the pass. */
#pragma once

#include "drivers/destination/http/pass.h"

/* Acknowledges every row. For a lookup, that means that none was found. */
struct error *outcome_succeed(struct pass *pass, struct batch *batch);

/* Queues the batch for another attempt, or returns `failure` if the retry policy allows none. Takes ownership of
 * `failure`. `retry_after_ms` is the delay that the server asked for, or -1. */
struct error *outcome_retry(struct pass *pass, struct batch *batch, int64_t retry_after_ms, struct error *failure);

/* Some row of the batch is invalid: bisects the batch, or rejects its only row. */
struct error *outcome_isolate(struct pass *pass, struct batch *batch, long status, struct span reason);

/* Queues the batch, which is not sent again, until more evidence shows what `status` means. */
void outcome_defer(struct pass *pass, struct batch *batch, long status, struct span response);

/* Reports the rows that pass->results resolves, and sets `*remaining` to a new batch of those that must be sent again,
 * or to NULL. With `requires_entry`, those include every row without an entry. It does not take ownership of `batch`.
 */
struct error *outcome_apply_results(struct pass *pass, const struct batch *batch, long status, bool requires_entry,
                                    struct batch **remaining);

/* Retries the batch that outcome_apply_results returned. */
struct error *outcome_retry_remaining(struct pass *pass, struct batch *remaining, int64_t retry_after_ms);

/* The error for pass->results.parse_error. */
struct error *outcome_new_parse_error(const struct pass *pass, long status) NEVER_NULL;

/* The error for a `status` that ends the pass or is retried. `rule` is the entry of `statuses` that matched, or NULL.
 */
struct error *outcome_new_status_error(const struct route *route, const char *method, long status, enum retry retry,
                                       const struct action_rule *rule) NEVER_NULL;
