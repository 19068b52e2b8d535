#include "drivers/destination/table/number.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"

#define EXPONENT_MAX 1000000000

static struct span trim_spaces(struct span text)
{
    while (text.len && isspace((unsigned char)text.data[0]))
        text = (struct span){text.data + 1, text.len - 1};
    while (text.len && isspace((unsigned char)text.data[text.len - 1]))
        text.len--;
    return text;
}

bool number_parse(struct span text, struct number *number)
{
    text = trim_spaces(text);
    int64_t digits = 0, point = -1, first = -1, last = -1, exponent = 0;
    uint64_t digest = 0;
    size_t at = text.len && (text.data[0] == '-' || text.data[0] == '+');
    *number = (struct number){0};
    for (; at < text.len && (isdigit((unsigned char)text.data[at]) || (text.data[at] == '.' && point < 0)); at++) {
        if (text.data[at] == '.') {
            point = digits;
            continue;
        }
        digest = digest * 10 + (uint64_t)(text.data[at] - '0');
        if (text.data[at] != '0') {
            first = first < 0 ? digits : first;
            last = digits;
            number->digest = digest;
        }
        digits++;
    }
    if (at < text.len && (tolower((unsigned char)text.data[at]) != 'e' ||
                          !text_to_int((struct span){text.data + at + 1, text.len - at - 1}, &exponent)))
        return false;
    point = (point < 0 ? digits : point) + MAX(MIN(exponent, EXPONENT_MAX), -EXPONENT_MAX);
    if (first >= 0) {
        number->integer_digits = point - first;
        number->scale = last + 1 - point;
    }
    return digits > 0;
}

int64_t number_count_plain_fraction(struct span text)
{
    size_t start = text.len && text.data[0] == '-';
    size_t point = text.len;
    bool is_zero = true;
    for (size_t i = start; i < text.len; i++) {
        if (text.data[i] == '.' && point == text.len)
            point = i;
        else if (!isdigit((unsigned char)text.data[i]))
            return -1;
        is_zero &= text.data[i] < '1';
    }
    if (point == start || point + 1 == text.len || (text.data[start] == '0' && point > start + 1) || (start && is_zero))
        return -1;
    return point == text.len ? 0 : (int64_t)(text.len - point - 1);
}

bool number_round_trips(struct span text, bool is_single, double *value)
{
    struct buf printed = {0};
    buf_append_span(&printed, text);
    *value = strtod(buf_get_string(&printed), NULL);
    float narrow = strtof(printed.data, NULL);
    bool finite = is_single ? isfinite(narrow) : isfinite(*value);
    printed.len = 0;
    if (finite && is_single)
        json_write_float(&printed, narrow);
    else if (finite)
        json_write_double(&printed, *value);
    struct number before, after;
    bool same = number_parse(text, &before) && number_parse(buf_get_span(&printed), &after) &&
                before.integer_digits == after.integer_digits && before.scale == after.scale &&
                before.digest == after.digest;
    buf_free(&printed);
    return same;
}

bool number_to_int(struct span text, int64_t *value)
{
    struct number number;
    if (!number_parse(text, &number) || number.scale > 0 || number.integer_digits > 19)
        return false;
    uint64_t magnitude = number.digest;
    for (int64_t zeros = number.scale; zeros < 0; zeros++)
        magnitude *= 10;
    bool negative = trim_spaces(text).data[0] == '-';
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}
