/* Hints of clients that serve several sections of a model. */
#pragma once

#include "base/error.h"

/* Sets the hint of `err` to `hint` with each @ replaced by `section`, and returns `err`. */
struct error *client_set_hint(struct error *err, const char *hint, const char *section) NEVER_NULL;
