/* Advances a batch through an asynchronous job: submit, upload, start, poll, and read the per-row results. The batch
 * stays in the queue between requests, so several jobs run at once. */
#pragma once

#include "drivers/destination/http/pass.h"
#include "drivers/destination/http/response_classifier.h"

/* Handles a successful response to the batch's current phase, and takes ownership of `batch`. `location` is the
 * response's Location header, or NULL. */
struct error *job_handle_success(struct pass *pass, struct batch *batch, const struct response_info *response,
                                 const char *location);

/* `response` shows that the API no longer knows the job. Takes ownership of `batch`, and returns an error. */
struct error *job_handle_unknown(struct pass *pass, struct batch *batch,
                                 const struct response_info *response) NEVER_NULL;

/* Queues the changes of pass->stream as a batch that polls `stored_id`, which was passed to report_submitted. */
struct error *job_queue_resumed(struct pass *pass, struct span stored_id);
