/* Decides what one response means for its batch. */
#pragma once

#include "drivers/destination/http/pass.h"
#include "drivers/destination/http/transfer.h"

/* Takes ownership of transfer->batch. Sets `*status` to the response's, or to 0 if there was none. An error ends the
 * pass. */
struct error *response_handle(struct pass *pass, const struct transfer *transfer, CURLcode result, long *status);

/* Reports that the transfer's rows may still be applied, if its request was sent and can apply them. */
void response_report_in_doubt(struct pass *pass, const struct transfer *transfer);

/* For when nothing is in flight and every queued batch is deferred: resolves one, or returns an error. */
struct error *response_resolve_stall(struct pass *pass);
