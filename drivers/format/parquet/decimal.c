#include "drivers/format/parquet/decimal.h"

#include "base/text.h"

#define LIMB_COUNT (DECIMAL_BYTES_MAX / 4)
#define CHUNK_DIGITS 9
#define CHUNK_BASE 1000000000
#define EXPONENT_MAX 1000000

/* The value is `digits`, which may contain the point, times 10^`exponent`. `digits` has no leading or trailing zero. */
struct parsed_decimal {
    bool is_negative;
    struct span digits;
    int digit_count;
    int exponent;
    int written_scale;
};

static struct parsed_decimal parse_decimal(struct span text)
{
    struct parsed_decimal decimal = {.is_negative = text.len && text.data[0] == '-'};
    const char *start = text.data + decimal.is_negative;
    const char *text_end = text.data + text.len;
    const char *point = NULL;
    const char *end = start;
    for (; end < text_end && (*end | 0x20) != 'e'; end++)
        point = *end == '.' ? end : point;
    int64_t exponent = 0;
    if (end < text_end && !text_to_int((struct span){end + 1, (size_t)(text_end - end - 1)}, &exponent))
        exponent = EXPONENT_MAX;
    decimal.exponent = (int)(MAX(-EXPONENT_MAX, MIN(exponent, EXPONENT_MAX)) - (point ? end - point - 1 : 0));
    decimal.written_scale = MAX(0, -decimal.exponent);
    while (start < end && (*start == '0' || *start == '.'))
        start++;
    for (; start < end && (end[-1] == '0' || end[-1] == '.'); end--)
        decimal.exponent += end[-1] == '0';
    decimal.digits = (struct span){start, (size_t)(end - start)};
    decimal.digit_count = (int)decimal.digits.len - (point && point >= start && point < end);
    decimal.exponent = decimal.digit_count ? decimal.exponent : 0;
    return decimal;
}

struct decimal_shape decimal_measure(struct span text)
{
    struct parsed_decimal decimal = parse_decimal(text);
    return (struct decimal_shape){MAX(0, decimal.digit_count + decimal.exponent), MAX(0, -decimal.exponent),
                                  decimal.written_scale};
}

static void append_digit(uint32_t *limbs, size_t limb_count, unsigned digit)
{
    uint64_t carry = digit;
    for (size_t i = 0; i < limb_count; i++, carry >>= 32) {
        carry += (uint64_t)limbs[i] * 10;
        limbs[i] = (uint32_t)carry;
    }
}

static void negate_limbs(uint32_t *limbs, size_t limb_count)
{
    uint64_t carry = 1;
    for (size_t i = 0; i < limb_count; i++, carry >>= 32) {
        carry += (uint32_t)~limbs[i];
        limbs[i] = (uint32_t)carry;
    }
}

void decimal_encode(struct span text, int scale, char *out, size_t size)
{
    struct parsed_decimal decimal = parse_decimal(text);
    uint32_t limbs[LIMB_COUNT] = {0};
    size_t limb_count = (size + 3) / 4;
    for (size_t i = 0; i < decimal.digits.len; i++) {
        if (decimal.digits.data[i] != '.')
            append_digit(limbs, limb_count, (unsigned)(decimal.digits.data[i] - '0'));
    }
    for (int i = 0; i < decimal.exponent + scale; i++)
        append_digit(limbs, limb_count, 0);
    if (decimal.is_negative)
        negate_limbs(limbs, limb_count);
    for (size_t i = 0; i < size; i++)
        out[i] = ((const char *)limbs)[size - 1 - i];
}

size_t decimal_get_byte_count(int precision)
{
    /* A digit takes log2(10) bits, and the sign takes one. */
    return (size_t)((precision * 33220 + 9999) / 10000 + 1 + 7) / 8;
}

/* Inserts the point before the last `scale` digits of `out`. */
static void insert_point(struct buf *out, int scale)
{
    if (!scale)
        return;
    char *point = buf_reserve(out, 1) - scale;
    memmove(point + 1, point, (size_t)scale);
    *point = '.';
    out->len++;
}

void decimal_format_integer(struct buf *out, int64_t unscaled, int scale)
{
    if (unscaled < 0)
        buf_append_char(out, '-');
    buf_append_digits(out, unscaled < 0 ? 0 - (uint64_t)unscaled : (uint64_t)unscaled, (size_t)scale + 1);
    insert_point(out, scale);
}

/* Divides by CHUNK_BASE, and returns the remainder. */
static uint32_t divide_limbs(uint32_t *limbs, size_t limb_count)
{
    uint64_t remainder = 0;
    for (size_t i = limb_count; i--;) {
        remainder = remainder << 32 | limbs[i];
        limbs[i] = (uint32_t)(remainder / CHUNK_BASE);
        remainder %= CHUNK_BASE;
    }
    return (uint32_t)remainder;
}

bool decimal_format_bytes(struct buf *out, struct span unscaled, int scale)
{
    bool is_negative = unscaled.len && unscaled.data[0] & 0x80;
    const char sign_byte = is_negative ? '\xff' : '\0';
    while (unscaled.len > 1 && unscaled.data[0] == sign_byte && !((unscaled.data[1] ^ sign_byte) & 0x80))
        unscaled = (struct span){unscaled.data + 1, unscaled.len - 1};
    if (unscaled.len > DECIMAL_BYTES_MAX)
        return false;
    uint32_t limbs[LIMB_COUNT];
    memset(limbs, sign_byte, sizeof(limbs));
    for (size_t i = 0; i < unscaled.len; i++)
        ((char *)limbs)[i] = unscaled.data[unscaled.len - 1 - i];
    if (unscaled.len <= sizeof(int64_t)) {
        decimal_format_integer(out, (int64_t)((uint64_t)limbs[1] << 32 | limbs[0]), scale);
        return true;
    }
    if (is_negative) {
        negate_limbs(limbs, LIMB_COUNT);
        buf_append_char(out, '-');
    }
    uint32_t chunks[LIMB_COUNT + 1];
    int chunk_count = 0;
    for (size_t limb_count = LIMB_COUNT; limb_count;) {
        chunks[chunk_count++] = divide_limbs(limbs, limb_count);
        while (limb_count && !limbs[limb_count - 1])
            limb_count--;
    }
    chunk_count--;
    buf_append_digits(out, chunks[chunk_count], (size_t)MAX(1, scale + 1 - chunk_count * CHUNK_DIGITS));
    while (chunk_count--)
        buf_append_digits(out, chunks[chunk_count], CHUNK_DIGITS);
    insert_point(out, scale);
    return true;
}
