/* Converts the collected values of mapped columns into the model's keys. */
#pragma once

#include "drivers/source/postgres/changes/mapping.h"

/* Adds the encoded keys to `keys`. If they exceed `limits` or a value cannot be converted, appends the reason for a
 * full scan to `scan_reason` instead. `pg` must be in a transaction, which may be aborted afterwards. */
struct error *pg_look_up_keys(struct pg_connection *pg, const struct pg_mapping *mapping, const struct span_set *values,
                              const struct change_limits *limits, struct span_set *keys, struct buf *scan_reason);
