#pragma once

#include "base/error.h"

/* Returns `err`, which may be NULL, with `statement` appended to its message. `statement` must hold no row values. */
struct error *error_add_statement(struct error *err, const char *statement);
