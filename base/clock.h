/* Clocks, and the ISO 8601 text of times. */
#pragma once

#include "base/buf.h"

#define DAY_SECONDS 86400

int64_t clock_get_ms(void);      /* monotonic; counts during system suspend, as a lease must */
double clock_get_seconds(void);  /* the clock of clock_get_ms, with nanosecond resolution */
int64_t clock_get_wall_ms(void); /* since 1970 */

/* Seconds since 1970-01-01T00:00:00 (for a time of day, since midnight), and 0 to 999,999,999 nanoseconds. */
struct timestamp {
    int64_t seconds;
    int32_t nanos;
};

enum timestamp_format { TIMESTAMP_INVALID, TIMESTAMP_DATE, TIMESTAMP_ZONELESS, TIMESTAMP_INSTANT };

/* Converts `ticks` of 1/`per_second` seconds, which may be negative. `per_second` must divide 10^9. */
static inline struct timestamp timestamp_from_ticks(int64_t ticks, int64_t per_second)
{
    int64_t remainder = ticks % per_second;
    return (struct timestamp){
        ticks / per_second - (remainder < 0),
        (int32_t)((remainder < 0 ? remainder + per_second : remainder) * (1000000000 / per_second))};
}

static inline int timestamp_compare(struct timestamp a, struct timestamp b)
{
    if (a.seconds != b.seconds)
        return a.seconds < b.seconds ? -1 : 1;
    return (a.nanos > b.nanos) - (a.nanos < b.nanos);
}

int64_t timestamp_count_days(int64_t year, int month, int day); /* since 1970, in the proleptic Gregorian calendar */

/* Reads YYYY-MM-DD, then optionally T or a space, HH:MM[:SS[.fraction]], and Z or an offset. */
enum timestamp_format timestamp_parse(struct span text, struct timestamp *timestamp);

void timestamp_format_date(struct buf *out, struct timestamp timestamp);     /* 2025-01-01; +010000-01-01 past 9999 */
void timestamp_format_time(struct buf *out, struct timestamp timestamp);     /* 12:30:00.5, with no trailing zeros */
void timestamp_format_zoneless(struct buf *out, struct timestamp timestamp); /* 2025-01-01T12:30:00.5 */
void timestamp_format_instant(struct buf *out, struct timestamp timestamp);  /* 2025-01-01T12:30:00.5Z */
