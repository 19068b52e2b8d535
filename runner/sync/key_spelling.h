/* The number 7 and the text "7" are different keys with one `$key`. This refuses the cases where that loses or repeats
 * a row: both in one result for an API, or one in the result and one in the ledger of an `append`. */
#pragma once

#include "runner/sync/extract.h"

struct error *key_spelling_check(const struct session *session, const struct extract *extract);
