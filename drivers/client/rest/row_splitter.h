/* Extracts rows from a JSON response as it arrives, so that no response is held in full. The response is an object, and
 * its rows are the arrays or objects in one of its members. Only their boundaries are found here; yyjson parses
 * them. */
#pragma once

#include "base/buf.h"

/* The caller sets `member`, and zeroes the rest. */
struct row_splitter {
    const char *member;  /* its name in quotes; NULL if no rows are expected */
    struct buf envelope; /* the response, with that member's array left empty */
    struct buf rows;     /* "[", then `count` complete rows up to `complete_bytes`, then the start of the next */
    size_t complete_bytes;
    int64_t count;

    int64_t depth;
    size_t name_at; /* where the envelope's last string starts */
    bool quoted;
    bool escaped;
    bool in_rows;
};

void row_splitter_feed(struct row_splitter *splitter, struct span bytes);

/* Removes the complete rows, at least one, and returns them as a JSON array. The caller frees it. */
struct buf row_splitter_take_rows(struct row_splitter *splitter);

/* Returns the bytes received of the incomplete row. */
static inline size_t row_splitter_get_partial_bytes(const struct row_splitter *splitter)
{
    return splitter->rows.len - splitter->complete_bytes;
}

void row_splitter_free(struct row_splitter *splitter);
