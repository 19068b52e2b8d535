#include "base/clock.h"

#include <time.h>

#include "base/digits.h"

/* The calendar repeats every 400 years. Counting years from March puts the leap day last. */
#define ERA_DAYS 146097
#define DAYS_BEFORE_1970 719468 /* from 0000-03-01 */
#define TEXT_MAX 64

double clock_get_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t clock_get_ms(void)
{
    return (int64_t)(clock_get_seconds() * 1000);
}

int64_t clock_get_wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

int64_t timestamp_count_days(int64_t year, int month, int day)
{
    year -= month <= 2;
    int64_t leap_days = floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400);
    return year * 365 + leap_days + (153 * ((month + 9) % 12) + 2) / 5 + day - 1 - DAYS_BEFORE_1970;
}

static char *put_pair(char *to, char separator, uint32_t value)
{
    *to = separator;
    return digits_put_pair(to + 1, value);
}

static char *put_date(char *to, int64_t days)
{
    days += DAYS_BEFORE_1970;
    int64_t era = floor_divide(days, ERA_DAYS);
    /* Measured in quarter days, every century and every year has a constant length. */
    uint32_t quarters = 4 * (uint32_t)(days - era * ERA_DAYS) + 3;
    uint32_t in_century = quarters % ERA_DAYS | 3;
    uint32_t day = in_century % 1461 / 4;
    uint32_t month = (5 * day + 2) / 153;
    int64_t year = era * 400 + (quarters / ERA_DAYS * 100 + in_century / 1461 + (month >= 10));
    if (year >= 1 && year <= 9999) {
        to = digits_put_pair(digits_put_pair(to, (uint32_t)year / 100), (uint32_t)year % 100);
    } else {
        *to = year < 0 ? '-' : '+';
        to = digits_put(to + 1, (uint64_t)(year < 0 ? -year : year), 6);
    }
    return put_pair(put_pair(to, '-', month < 10 ? month + 3 : month - 9), '-', day - (153 * month + 2) / 5 + 1);
}

static char *put_time(char *to, uint64_t seconds, uint32_t nanos)
{
    to = seconds < DAY_SECONDS ? digits_put_pair(to, (uint32_t)seconds / 3600) : digits_put(to, seconds / 3600, 2);
    to = put_pair(put_pair(to, ':', (uint32_t)(seconds / 60 % 60)), ':', (uint32_t)(seconds % 60));
    if (!nanos)
        return to;
    size_t width = 9;
    for (; nanos % 1000 == 0; width -= 3)
        nanos /= 1000;
    for (; nanos % 10 == 0; width--)
        nanos /= 10;
    *to = '.';
    return digits_put(to + 1, nanos, width);
}

void timestamp_format_date(struct buf *out, struct timestamp timestamp)
{
    buf_set_end(out, put_date(buf_reserve(out, TEXT_MAX), floor_divide(timestamp.seconds, DAY_SECONDS)));
}

void timestamp_format_time(struct buf *out, struct timestamp timestamp)
{
    buf_set_end(out, put_time(buf_reserve(out, TEXT_MAX), (uint64_t)timestamp.seconds, (uint32_t)timestamp.nanos));
}

void timestamp_format_zoneless(struct buf *out, struct timestamp timestamp)
{
    int64_t days = floor_divide(timestamp.seconds, DAY_SECONDS);
    char *to = put_date(buf_reserve(out, TEXT_MAX), days);
    *to = 'T';
    buf_set_end(
        out, put_time(to + 1, (uint64_t)timestamp.seconds - (uint64_t)days * DAY_SECONDS, (uint32_t)timestamp.nanos));
}

void timestamp_format_instant(struct buf *out, struct timestamp timestamp)
{
    timestamp_format_zoneless(out, timestamp);
    buf_append_char(out, 'Z');
}

static bool consume_char(struct unpack *in, char c)
{
    return in->remaining && *in->at == c && unpack_byte(in);
}

static bool is_at_digit(const struct unpack *in)
{
    return in->remaining && *in->at >= '0' && *in->at <= '9';
}

static int read_number(struct unpack *in, int width, int low, int high)
{
    int value = 0;
    for (; width && is_at_digit(in); width--)
        value = value * 10 + (unpack_byte(in) - '0');
    in->failed |= width || value < low || value > high;
    return value;
}

static int64_t read_date(struct unpack *in)
{
    bool is_negative = consume_char(in, '-');
    int year = read_number(in, is_negative || consume_char(in, '+') ? 6 : 4, 0, 999999) * (is_negative ? -1 : 1);
    in->failed |= !consume_char(in, '-');
    int month = read_number(in, 2, 1, 12);
    in->failed |= !consume_char(in, '-');
    int64_t days = timestamp_count_days(year, month, read_number(in, 2, 1, 31));
    in->failed |= days >= timestamp_count_days(year + (month == 12), month % 12 + 1, 1);
    return days;
}

static struct timestamp read_time(struct unpack *in)
{
    struct timestamp time = {(int64_t)read_number(in, 2, 0, 23) * 3600, 0};
    in->failed |= !consume_char(in, ':');
    time.seconds += (int64_t)read_number(in, 2, 0, 59) * 60;
    if (!consume_char(in, ':'))
        return time;
    time.seconds += read_number(in, 2, 0, 59);
    if (!consume_char(in, '.'))
        return time;
    in->failed |= !is_at_digit(in);
    for (int32_t scale = 100000000; is_at_digit(in); scale /= 10) {
        int digit = unpack_byte(in) - '0';
        time.nanos += digit * scale;
        in->failed |= digit && !scale; /* finer than a nanosecond: never round */
    }
    return time;
}

static int64_t read_offset(struct unpack *in)
{
    if (consume_char(in, 'Z') || consume_char(in, 'z'))
        return 0;
    consume_char(in, ' ');
    bool is_negative = consume_char(in, '-');
    in->failed |= !is_negative && !consume_char(in, '+');
    int64_t offset = (int64_t)read_number(in, 2, 0, 23) * 3600;
    if (consume_char(in, ':') || in->remaining)
        offset += (int64_t)read_number(in, 2, 0, 59) * 60;
    if (consume_char(in, ':'))
        offset += read_number(in, 2, 0, 59);
    return is_negative ? -offset : offset;
}

enum timestamp_format timestamp_parse(struct span text, struct timestamp *timestamp)
{
    struct unpack in = unpack_from_span(text);
    enum timestamp_format format = TIMESTAMP_DATE;
    *timestamp = (struct timestamp){read_date(&in) * DAY_SECONDS, 0};
    if (consume_char(&in, 'T') || consume_char(&in, 't') || consume_char(&in, ' ')) {
        struct timestamp time = read_time(&in);
        format = in.remaining ? TIMESTAMP_INSTANT : TIMESTAMP_ZONELESS;
        timestamp->seconds += time.seconds - (in.remaining ? read_offset(&in) : 0);
        timestamp->nanos = time.nanos;
    }
    return in.failed || in.remaining ? TIMESTAMP_INVALID : format;
}
