/* Storage for the text of one row's cells. Unlike a buf it never moves its contents, and unlike a pool it stops
 * allocating once it is as large as a row. */
#pragma once

#include "base/buf.h"

/* A zeroed struct is empty. */
struct row_arena {
    struct buf buffer;
    struct buf block;
    struct buf *retired_blocks;
    size_t retired_block_count;
};

/* Returns an empty buffer in which to build the `text` of row_arena_copy. */
static inline struct buf *row_arena_get_buffer(struct row_arena *arena)
{
    arena->buffer.len = 0;
    return &arena->buffer;
}

/* Returns a copy of `text` that is valid until row_arena_reset. */
struct span row_arena_copy(struct row_arena *arena, const struct buf *text);
void row_arena_reset(struct row_arena *arena);
void row_arena_free(struct row_arena *arena);
