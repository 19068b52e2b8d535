/* The CSV field syntax (RFC 4180), for files and for Kafka messages. */
#pragma once

#include "base/row_arena.h"
#include "base/simd.h"
#include "base/value.h"

/* Returns the position after the quote that closes the one at `start`, or NULL if there is none before `end`. */
const char *csv_find_closing_quote_end(const char *start, const char *end);

/* Returns the end of the field that starts at `start`: past its closing quote, or else at the first `delimiter` or
 * `line_end`, or at `end`. Returns NULL for a quoted field that is not closed before `end`. */
static inline const char *csv_find_field_end(const char *start, const char *end, char delimiter, char line_end)
{
    const char *next = start;
    if (next < end && *next == '"')
        return csv_find_closing_quote_end(start, end);
    for (; end - next >= SIMD_WIDTH; next += SIMD_WIDTH) {
        simd_bytes bytes = simd_load(next);
        unsigned matches = simd_match_equal(bytes, (uint8_t)delimiter) | simd_match_equal(bytes, (uint8_t)line_end);
        if (matches)
            return next + __builtin_ctz(matches);
    }
    while (next < end && *next != delimiter && *next != line_end)
        next++;
    return next;
}

/* The text of a quoted `field`, in `arena` if it has doubled quotes. */
struct span csv_unquote_field(struct span field, struct row_arena *arena);

/* An empty field is null, unless it is quoted. */
static inline struct cell csv_decode_field(struct span field, struct row_arena *arena)
{
    if (!field.len)
        return (struct cell){.kind = CELL_NULL};
    return cell_from_text(CELL_TEXT, field.data[0] == '"' ? csv_unquote_field(field, arena) : field);
}
