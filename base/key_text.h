/* Keys from their text. */
#pragma once

#include "base/key.h"

/* Appends the key whose only part is `text`. */
void key_encode_text(struct buf *out, struct span text);

/* Parses `text` as `$key` spells a key of the `count` `columns`, and appends the result with pack_span. In a column
 * without a type, `42` gives both the number and the text. Adds the number of keys to `*key_count`. */
struct error *key_parse_text(struct buf *keys, size_t *key_count, const char *text, const struct column_ref *columns,
                             size_t count);
