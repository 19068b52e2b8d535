#include "base/row_arena.h"

#include <stdlib.h>

struct span row_arena_copy(struct row_arena *arena, const struct buf *text)
{
    struct buf *block = &arena->block;
    if (block->cap - block->len < text->len) {
        size_t size = block->cap * 2 + text->len;
        arena->retired_blocks = mem_grow(arena->retired_blocks, arena->retired_block_count, sizeof(*block));
        arena->retired_blocks[arena->retired_block_count++] = *block;
        *block = (struct buf){0};
        buf_reserve(block, size);
    }
    buf_append_span(block, buf_get_span(text));
    return (struct span){block->data + block->len - text->len, text->len};
}

void row_arena_reset(struct row_arena *arena)
{
    while (arena->retired_block_count)
        buf_free(&arena->retired_blocks[--arena->retired_block_count]);
    arena->block.len = 0;
}

void row_arena_free(struct row_arena *arena)
{
    row_arena_reset(arena);
    free(arena->retired_blocks);
    buf_free(&arena->block);
    buf_free(&arena->buffer);
    *arena = (struct row_arena){0};
}
