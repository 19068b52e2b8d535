/* A 404 or 410 from a per-row URL is about its row only if that URL has ever answered 2xx; until then, the URL itself
 * may be wrong. */
#pragma once

#include "drivers/destination/http/pass.h"

/* `route` has answered 2xx: resolves the batches that were deferred until then. */
struct error *url_verification_record_success(struct pass *pass, struct route *route);

/* Resolves or defers `batch`, and takes ownership of it. */
struct error *url_verification_record_not_found(struct pass *pass, struct batch *batch, long status,
                                                struct span response);

/* For when only deferred batches are left. Rejects one delete of a key that the API may never have had, which is no
 * evidence against the URL; returns an error if there is none. */
struct error *url_verification_resolve_stall(struct pass *pass);
