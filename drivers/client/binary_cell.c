#include "drivers/client/binary_cell.h"

#define NANO_DIGITS 9

void binary_format_time(struct buf *out, struct timestamp clock, unsigned digits)
{
    timestamp_format_time(out, (struct timestamp){clock.seconds, 0});
    if (!digits)
        return;
    buf_append_char(out, '.');
    buf_append_digits(out, (uint64_t)clock.nanos, NANO_DIGITS);
    out->len -= NANO_DIGITS - MIN(digits, NANO_DIGITS);
}

struct cell binary_make_time_cell(struct row_arena *arena, bool negative, struct timestamp clock, unsigned digits)
{
    if (!negative && clock.seconds < DAY_SECONDS)
        return (struct cell){.kind = CELL_TIME, .time = clock};
    struct buf *text = row_arena_get_buffer(arena);
    buf_append_text(text, negative ? "-" : "");
    binary_format_time(text, clock, digits);
    return cell_from_text(CELL_TEXT, row_arena_copy(arena, text));
}
