#include "drivers/format/formula.h"

#include <ctype.h>

#include "base/text.h"

/* Whether `text`, which follows a sign, has only digits, phone number punctuation and at most an exponent. */
static bool is_number_or_phone(struct span text)
{
    static const char punctuation[] = " .,()-";
    bool has_digits = false;
    size_t index = 0;
    for (; index < text.len; index++) {
        if (isdigit((unsigned char)text.data[index]))
            has_digits = true;
        else if (!memchr(punctuation, text.data[index], sizeof(punctuation) - 1))
            break;
    }
    if (!has_digits || index == text.len)
        return has_digits;
    int64_t exponent = 0;
    return tolower((unsigned char)text.data[index]) == 'e' &&
           text_to_int((struct span){text.data + index + 1, text.len - index - 1}, &exponent);
}

/* The full-width = + - and @, which spreadsheets in East Asian locales treat as the ASCII ones. */
static bool starts_with_wide_sign(struct span text)
{
    static const unsigned char signs[] = {0x9d, 0x8b, 0x8d, 0xa0};
    return text.len >= 3 && memcmp(text.data, "\xef\xbc", 2) == 0 && memchr(signs, text.data[2], sizeof(signs));
}

bool text_is_formula(struct span text)
{
    /* Importers may trim spaces first. */
    while (text.len && *text.data == ' ')
        text = (struct span){text.data + 1, text.len - 1};
    switch (text.len ? *text.data : 0) {
    case '=':
    case '@':
    case '\t':
    case '\r':
    case '\n':
        return true;
    case '+':
    case '-':
        return !is_number_or_phone((struct span){text.data + 1, text.len - 1});
    default:
        return starts_with_wide_sign(text);
    }
}
