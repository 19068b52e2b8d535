/* `nestedObjects`: flattens or stringifies the JSON cells of a row. */
#pragma once

#include "base/value.h"

enum nesting { NESTING_LEAVE, NESTING_FLATTEN, NESTING_STRINGIFY };

struct flattener;

/* `*out` is the schema of the rows that come out, and lives until flattener_free. Not for NESTING_LEAVE. */
struct flattener *flattener_new(enum nesting nesting, const struct schema *in, struct schema *out);

/* `*out` is borrowed until the next call, and may point into `in`. */
struct error *flattener_apply(struct flattener *flattener, const struct row *in, struct row *out);
void flattener_free(struct flattener *flattener);
