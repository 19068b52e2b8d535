/* JSON writing, and parsing that preserves the text of numbers. */
#pragma once

#include <yyjson.h>

#include "base/buf.h"

/* Writes a JSON string. If `text` is invalid UTF-8, writes nothing and returns false. */
bool json_write_string(struct buf *out, struct span text);

/* Writes a JSON string for a message: invalid bytes become U+FFFD, and a NULL `text` becomes null. */
void json_write_message(struct buf *out, const char *text);

/* Both write the shortest number that round-trips. The value must be finite. */
void json_write_double(struct buf *out, double number);
void json_write_float(struct buf *out, float value);

/* Writes `json`, which must be valid, without the white space between its tokens. */
void json_write_compact(struct buf *out, struct span json);

/* Writes `value` on one line. */
void json_write_value(struct buf *out, yyjson_val *value);

/* Parses with every number kept as its raw text. NULL if it is not JSON; else free it with yyjson_doc_free. */
yyjson_doc *json_parse(struct span json);
bool json_is_valid(struct span json);

/* A string's content or a number's digits; empty for anything else, and for NULL. */
struct span json_get_span(yyjson_val *value);

/* Returns the integer in a JSON number or string, or `default_value` if there is none. */
int64_t json_get_int(yyjson_val *value, int64_t default_value);

/* Starts a member of the object being written: a comma if needed, `name` and a colon. */
void json_write_key(struct buf *out, const char *name);
void json_put_text(struct buf *out, const char *name, const char *text);
void json_put_int(struct buf *out, const char *name, int64_t value);
void json_put_bool(struct buf *out, const char *name, bool value);
void json_put_seconds(struct buf *out, const char *name, double seconds);

/* False if the array or object being written in `out` is still empty. */
static inline bool json_needs_comma(const struct buf *out)
{
    return out->len && out->data[out->len - 1] != '{' && out->data[out->len - 1] != '[';
}

static inline void json_write_comma(struct buf *out)
{
    if (json_needs_comma(out))
        buf_append_char(out, ',');
}
