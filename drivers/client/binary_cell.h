/* Cells from little-endian binary protocols: MySQL's and ClickHouse's. */
#pragma once

#include "base/row_arena.h"
#include "base/value.h"

/* An integer of 1 to 8 bytes. */
static inline uint64_t binary_read_unsigned(struct unpack *in, size_t size)
{
    uint64_t value = 0;
    struct span bytes = unpack_bytes(in, size);
    if (bytes.len == size)
        memcpy(&value, bytes.data, size);
    return le64toh(value);
}

static inline int64_t binary_read_signed(struct unpack *in, size_t size)
{
    uint64_t sign = 1ULL << (8 * size - 1);
    return (int64_t)((binary_read_unsigned(in, size) ^ sign) - sign);
}

static inline struct cell binary_make_float_cell(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof(value));
    return (struct cell){.kind = CELL_FLOAT, .real = value};
}

static inline struct cell binary_make_double_cell(uint64_t bits)
{
    struct cell cell = {.kind = CELL_DOUBLE};
    memcpy(&cell.real, &bits, sizeof(cell.real));
    return cell;
}

/* Appends HH:MM:SS with exactly `digits` fractional digits, as these servers print it. */
void binary_format_time(struct buf *out, struct timestamp clock, unsigned digits);

/* Their TIME type is also a duration. A value that is not a time of day becomes the server's text. */
struct cell binary_make_time_cell(struct row_arena *arena, bool negative, struct timestamp clock, unsigned digits);
