#include "drivers/client/rest/row_splitter.h"

#include "base/simd.h"

#define ROWS_DEPTH 2 /* inside the response and its array */

static bool is_opening_bracket(char c)
{
    return c == '[' || c == '{';
}

static bool is_closing_bracket(char c)
{
    return c == ']' || c == '}';
}

/* Tracks string state. Returns true if `c` is outside any string. */
static bool track_string(struct row_splitter *splitter, char c)
{
    if (splitter->escaped)
        splitter->escaped = false;
    else if (c == '"')
        splitter->quoted = !splitter->quoted;
    else if (c == '\\')
        splitter->escaped = true;
    else
        return !splitter->quoted;
    return false;
}

static bool follows_member_name(const struct row_splitter *splitter)
{
    struct span name = span_from_string(splitter->member);
    return name.len && splitter->envelope.len - splitter->name_at > name.len &&
           span_equal(name, (struct span){splitter->envelope.data + splitter->name_at, name.len});
}

static size_t feed_envelope(struct row_splitter *splitter, struct span bytes)
{
    size_t at = 0;
    while (at < bytes.len && !splitter->in_rows) {
        char c = bytes.data[at++];
        if (c == '"' && !splitter->quoted)
            splitter->name_at = splitter->envelope.len;
        buf_append_char(&splitter->envelope, c);
        if (track_string(splitter, c)) {
            splitter->depth += is_opening_bracket(c) - is_closing_bracket(c);
            splitter->in_rows = c == '[' && splitter->depth == ROWS_DEPTH && follows_member_name(splitter);
        }
    }
    if (splitter->in_rows && !splitter->rows.len)
        buf_append_char(&splitter->rows, '[');
    return at;
}

/* Tracks the bracket `c` at offset `at` of the bytes being added. Returns false if it ends the rows. */
static inline bool track_bracket(struct row_splitter *splitter, char c, size_t at)
{
    if (is_opening_bracket(c)) {
        splitter->depth++;
    } else if (splitter->depth == ROWS_DEPTH) {
        return false;
    } else if (--splitter->depth == ROWS_DEPTH) {
        splitter->complete_bytes = splitter->rows.len + at + 1;
        splitter->count++;
    }
    return true;
}

/* Scans SIMD_WIDTH bytes at a time, up to the first block in which a row may end. */
static size_t scan_blocks(struct row_splitter *splitter, struct span bytes, size_t at)
{
    for (struct simd_json_scan scan = {splitter->quoted, splitter->escaped}; bytes.len - at >= SIMD_WIDTH;
         at += SIMD_WIDTH) {
        simd_bytes next = simd_load(bytes.data + at);
        unsigned bare = ~simd_match_quoted(&scan, next);
        next |= 0x20; /* a square bracket is one bit away from a brace */
        int64_t depth = splitter->depth;
        for (unsigned closing = simd_match_equal(next, '}') & bare; closing; closing &= closing - 1)
            depth--;
        if (depth <= ROWS_DEPTH)
            break;
        for (unsigned opening = simd_match_equal(next, '{') & bare; opening; opening &= opening - 1)
            depth++;
        splitter->depth = depth;
        splitter->quoted = scan.quoted;
        splitter->escaped = scan.escaped;
    }
    return at;
}

static size_t feed_rows(struct row_splitter *splitter, struct span bytes)
{
    size_t at = 0;
    while (splitter->in_rows && at < bytes.len) {
        at = scan_blocks(splitter, bytes, at);
        for (size_t end = MIN(at + SIMD_WIDTH, bytes.len); splitter->in_rows && at < end; at += splitter->in_rows) {
            char c = bytes.data[at];
            splitter->in_rows = !track_string(splitter, c) || !(is_opening_bracket(c) || is_closing_bracket(c)) ||
                                track_bracket(splitter, c, at);
        }
    }
    buf_append(&splitter->rows, bytes.data, at);
    return at;
}

void row_splitter_feed(struct row_splitter *splitter, struct span bytes)
{
    while (bytes.len) {
        size_t used = splitter->in_rows ? feed_rows(splitter, bytes) : feed_envelope(splitter, bytes);
        bytes = (struct span){bytes.data + used, bytes.len - used};
    }
}

struct buf row_splitter_take_rows(struct row_splitter *splitter)
{
    struct buf taken = splitter->rows;
    splitter->rows = (struct buf){0};
    buf_append_char(&splitter->rows, '[');
    buf_append(&splitter->rows, taken.data + splitter->complete_bytes, taken.len - splitter->complete_bytes);
    taken.len = splitter->complete_bytes;
    buf_append_char(&taken, ']');
    splitter->complete_bytes = 0;
    splitter->count = 0;

    /* The comma after the rows that were taken before. */
    char *first = taken.data + 1;
    while ((unsigned char)*first <= ' ')
        first++;
    if (*first == ',')
        *first = ' ';
    return taken;
}

void row_splitter_free(struct row_splitter *splitter)
{
    buf_free(&splitter->envelope);
    buf_free(&splitter->rows);
}
