/* Converts between the text of a decimal and its unscaled integer, in big-endian two's complement. */
#pragma once

#include "base/buf.h"

#define DECIMAL_PRECISION_MAX 76 /* the most that 32 bytes hold */
#define DECIMAL_BYTES_MAX 32

/* The number of digits that a value needs before and after the point. */
struct decimal_shape {
    int integer_digits;
    int scale;
    int written_scale; /* with trailing zeros */
};

/* `text` is a valid JSON number in both functions. */
struct decimal_shape decimal_measure(struct span text);

/* Writes `text` times 10^`scale` in `size` bytes. The caller has checked with decimal_measure that it fits. */
void decimal_encode(struct span text, int scale, char *out, size_t size);

size_t decimal_get_byte_count(int precision);

/* Appends the text. decimal_format_bytes returns false if the value needs more than DECIMAL_BYTES_MAX. */
void decimal_format_integer(struct buf *out, int64_t unscaled, int scale);
bool decimal_format_bytes(struct buf *out, struct span unscaled, int scale);
