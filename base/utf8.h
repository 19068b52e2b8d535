/* Encodes a Unicode code point as UTF-8. */
#pragma once

#include "base/buf.h"

#define UTF8_CODE_POINT_MAX 0x10ffff

/* A surrogate yields bytes that text_is_utf8 rejects. */
static inline void utf8_append_code_point(struct buf *out, uint32_t code_point)
{
    static const uint8_t lead_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buf_append_char(out, (char)(lead_bits[continuation_count] | code_point >> (6 * continuation_count)));
    while (continuation_count--)
        buf_append_char(out, (char)(0x80 | (code_point >> (6 * continuation_count) & 0x3f)));
}
