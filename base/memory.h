/* Allocation. Running out of memory ends the process with exit 1: a run is safe to kill at any point. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF(format_index, values_index) __attribute__((format(printf, format_index, values_index)))
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define NEVER_INLINE __attribute__((noinline))
#define NEVER_NULL __attribute__((returns_nonnull))

void mem_init(void);                   /* call first: makes free() return large blocks to the system */
void *mem_new(size_t size) NEVER_NULL; /* zeroed */
void *mem_resize(void *memory, size_t size) NEVER_NULL;
char *mem_copy_string(const char *text) NEVER_NULL;
char *mem_printf(const char *format, ...) PRINTF(1, 2) NEVER_NULL;
char *mem_vprintf(const char *format, va_list values) PRINTF(1, 0) NEVER_NULL;

/* Returns `array` with capacity for index `count`. The array must have been grown only by this function. */
void *mem_grow(void *array, size_t count, size_t element_size) NEVER_NULL;

/* Allocations that are freed together. A zeroed pool is empty. */
struct pool {
    struct pool_item *items;
};

void *pool_new(struct pool *pool, size_t size) NEVER_NULL;                   /* zeroed */
char *pool_copy(struct pool *pool, const char *data, size_t len) NEVER_NULL; /* adds a NUL */
char *pool_copy_string(struct pool *pool, const char *text) NEVER_NULL;
char *pool_printf(struct pool *pool, const char *format, ...) PRINTF(2, 3) NEVER_NULL;
void pool_free(struct pool *pool);
