#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/signal_handlers.h"

#define MMAP_THRESHOLD_BYTES (3 << 20)

struct pool_item {
    struct pool_item *next;
    max_align_t data[];
};

/* By default glibc raises both thresholds whenever a large block is freed, and then retains such blocks. */
void mem_init(void)
{
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_BYTES);
}

static void *exit_if_null(void *memory)
{
    if (!memory)
        exit_immediately("out of memory", 1);
    return memory;
}

void *mem_new(size_t size)
{
    return exit_if_null(calloc(1, size ? size : 1));
}

void *mem_resize(void *memory, size_t size)
{
    return exit_if_null(realloc(memory, size ? size : 1));
}

char *mem_copy_string(const char *text)
{
    return exit_if_null(strdup(text));
}

char *mem_vprintf(const char *format, va_list values)
{
    char *text = NULL;
    return exit_if_null(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *mem_printf(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = mem_vprintf(format, values);
    va_end(values);
    return text;
}

void *mem_grow(void *array, size_t count, size_t element_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (array && (count & (count - 1)))
        return array;
    return mem_resize(array, (count ? count * 2 : 1) * element_size);
}

void *pool_new(struct pool *pool, size_t size)
{
    struct pool_item *item = mem_new(sizeof(*item) + size);
    item->next = pool->items;
    pool->items = item;
    return item->data;
}

char *pool_copy(struct pool *pool, const char *data, size_t len)
{
    char *copy = pool_new(pool, len + 1);
    if (len)
        memcpy(copy, data, len);
    return copy;
}

char *pool_copy_string(struct pool *pool, const char *text)
{
    return pool_copy(pool, text, strlen(text));
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = mem_vprintf(format, values);
    va_end(values);
    char *copy = pool_copy_string(pool, text);
    free(text);
    return copy;
}

void pool_free(struct pool *pool)
{
    while (pool->items) {
        struct pool_item *next = pool->items->next;
        free(pool->items);
        pool->items = next;
    }
}
