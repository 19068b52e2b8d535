/* Decimal formatting into a buffer that the caller has reserved. Each call returns the end of its output. */
#pragma once

#include <stdint.h>
#include <string.h>

#define DIGITS_MAX 20

extern const char digits_pairs[201];

/* Writes two digits. `value` must be below 100. */
static inline char *digits_put_pair(char *to, uint32_t value)
{
    memcpy(to, digits_pairs + 2 * (size_t)value, 2);
    return to + 2;
}

/* Writes `value`, zero-padded to at least `width` digits. `to` needs max(`width`, DIGITS_MAX) bytes. */
char *digits_put(char *to, uint64_t value, size_t width);
