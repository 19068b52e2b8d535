#include "drivers/format/encoding.h"

#include "base/utf8.h"

size_t encoding_read_bom(struct span text, enum text_encoding *encoding)
{
    static const char *const boms[] = {
        [ENCODING_UTF8] = "\xef\xbb\xbf", [ENCODING_UTF16LE] = "\xff\xfe", [ENCODING_UTF16BE] = "\xfe\xff"};
    for (size_t i = 0; i < COUNT(boms); i++) {
        size_t length = strlen(boms[i]);
        if (text.len >= length && memcmp(text.data, boms[i], length) == 0) {
            *encoding = (enum text_encoding)i;
            return length;
        }
    }
    return 0;
}

static uint32_t decode_windows_1252(uint8_t byte)
{
    static const uint16_t high_controls[32] = {0x20ac, 0x81,   0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021,
                                               0x02c6, 0x2030, 0x0160, 0x2039, 0x0152, 0x8d,   0x017d, 0x8f,
                                               0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
                                               0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x9d,   0x017e, 0x0178};
    return byte >= 0x80 && byte < 0xa0 ? high_controls[byte - 0x80] : byte;
}

static uint32_t load_utf16_unit(const char *bytes, bool is_big_endian)
{
    return (uint32_t)(uint8_t)bytes[!is_big_endian] << 8 | (uint8_t)bytes[is_big_endian];
}

/* Returns the number of bytes of the first character of `text`, or 0 if it is incomplete. */
static size_t decode_utf16(struct span text, bool is_big_endian, uint32_t *code_point)
{
    if (text.len < 2)
        return 0;
    *code_point = load_utf16_unit(text.data, is_big_endian);
    if ((*code_point & 0xfc00) != 0xd800)
        return 2;
    if (text.len < 4)
        return 0;
    uint32_t low = load_utf16_unit(text.data + 2, is_big_endian);
    bool is_pair = (low & 0xfc00) == 0xdc00;
    if (is_pair)
        *code_point = 0x10000 + ((*code_point & 0x3ff) << 10 | (low & 0x3ff));
    return is_pair ? 4 : 2;
}

void encoding_convert(struct buf *out, struct span *text, enum text_encoding encoding)
{
    while (text->len) {
        uint32_t code_point = (uint8_t)text->data[0];
        size_t length = 1;
        if (encoding == ENCODING_WINDOWS_1252)
            code_point = decode_windows_1252((uint8_t)code_point);
        else if (encoding == ENCODING_UTF16LE || encoding == ENCODING_UTF16BE)
            length = decode_utf16(*text, encoding == ENCODING_UTF16BE, &code_point);
        if (!length)
            return;
        utf8_append_code_point(out, code_point);
        *text = (struct span){text->data + length, text->len - length};
    }
}
