/* Keeps an API's own explanation of a failure, for `spillway status`, without the row values that it may echo. */
#pragma once

#include "drivers/destination/http/batch.h"

/* Sets err->detail to the start of `response`, with each word of the batch's values masked. Returns `err`. */
struct error *error_detail_attach(struct error *err, const struct batch *batch, struct span response) NEVER_NULL;
