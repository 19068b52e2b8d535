/* Decodes a tombstone's message key into the columns of the primary key, since a tombstone has no value. */
#pragma once

#include "base/convert.h"

/* `message_key` is the text of the only key column, or a JSON object with a member for each column. Sets one cell for
 * each of the `key_count` columns of `key`; null if it is missing or of another type. `converter` owns the cells. */
void tombstone_decode_key(struct converter *converter, struct span message_key, const struct column_ref *key,
                          size_t key_count, struct cell *cells);
