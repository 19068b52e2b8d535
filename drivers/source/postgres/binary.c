/* The binary format, as each type's send function writes it. */
#include "base/digits.h"
#include "base/text.h"
#include "drivers/source/postgres/decode.h"

#define EPOCH_SECONDS 946684800 /* PostgreSQL counts from 2000 */
#define MICROS 1000000
#define NUMERIC_HEADER 8
#define GROUP_DIGITS 4 /* a numeric is stored in base 10,000 */

enum numeric_sign {
    POSITIVE = 0,
    NEGATIVE = 0x4000,
    NOT_A_NUMBER = 0xc000,
    POSITIVE_INFINITY = 0xd000,
    NEGATIVE_INFINITY = 0xf000
};

/* Cells are written in place: one that is built elsewhere and then copied stalls the processor on every value. */
static void set_text(struct cell *cell, enum cell_kind kind, struct span text)
{
    cell->kind = kind;
    cell->text = text;
}

static void set_integer(struct cell *cell, enum cell_kind kind, int64_t integer)
{
    cell->kind = kind;
    cell->integer = integer;
}

static void set_time(struct cell *cell, enum cell_kind kind, struct timestamp time, int64_t epoch)
{
    cell->kind = kind;
    cell->time.seconds = time.seconds + epoch;
    cell->time.nanos = time.nanos;
}

static bool read_numeric(struct span value, struct buf *output, struct cell *cell)
{
    if (value.len < NUMERIC_HEADER)
        return false;
    int count = (uint16_t)pg_load_int(value.data, 2);
    int weight = (int)pg_load_int(value.data + 2, 2);
    unsigned sign = (uint16_t)pg_load_int(value.data + 4, 2);
    int scale = (uint16_t)pg_load_int(value.data + 6, 2);
    bool valid = value.len == NUMERIC_HEADER + 2 * (size_t)count;
    if (!valid || (sign != POSITIVE && sign != NEGATIVE)) {
        set_text(cell, CELL_TEXT,
                 span_from_string(sign == NOT_A_NUMBER        ? "NaN"
                                  : sign == POSITIVE_INFINITY ? "Infinity"
                                                              : "-Infinity"));
        return valid && (sign == NOT_A_NUMBER || sign == POSITIVE_INFINITY || sign == NEGATIVE_INFINITY);
    }
    int top = MAX(weight, 0);
    int bottom = -((scale + GROUP_DIGITS - 1) / GROUP_DIGITS);
    output->len = 0;
    char *first = buf_reserve(output, (size_t)(top - bottom + 2) * GROUP_DIGITS) + 1;
    char *to = first;
    for (int position = top; position >= bottom; position--) {
        ptrdiff_t index = weight - position;
        unsigned group =
            index >= 0 && index < count ? (uint16_t)pg_load_int(value.data + NUMERIC_HEADER + 2 * index, 2) : 0;
        if (group > 9999)
            return false;
        if (position == -1)
            *to++ = '.';
        to = digits_put_pair(digits_put_pair(to, group / 100), group % 100);
    }
    to -= -bottom * GROUP_DIGITS - scale;
    while (*first == '0' && first + 1 < to && first[1] != '.')
        first++;
    if (sign == NEGATIVE)
        *--first = '-';
    set_text(cell, CELL_DECIMAL, (struct span){first, (size_t)(to - first)});
    return true;
}

static void read_date(int64_t days, struct cell *cell)
{
    if (days == INT32_MAX || days == INT32_MIN)
        set_text(cell, CELL_TEXT, span_from_string(days > 0 ? "infinity" : "-infinity"));
    else
        set_time(cell, CELL_DATE, (struct timestamp){days * DAY_SECONDS, 0}, EPOCH_SECONDS);
}

static bool read_time(int64_t micros, struct cell *cell)
{
    struct timestamp time = timestamp_from_ticks(micros, MICROS);
    if (time.seconds == DAY_SECONDS)
        set_text(cell, CELL_TEXT, span_from_string("24:00:00"));
    else
        set_time(cell, CELL_TIME, time, 0);
    return time.seconds >= 0 && time.seconds <= DAY_SECONDS;
}

static void read_timestamp(int64_t micros, enum cell_kind kind, struct cell *cell)
{
    if (micros == INT64_MAX || micros == INT64_MIN)
        set_text(cell, CELL_TEXT, span_from_string(micros > 0 ? "infinity" : "-infinity"));
    else
        set_time(cell, kind, timestamp_from_ticks(micros, MICROS), EPOCH_SECONDS);
}

static void read_float(int64_t bits, struct cell *cell)
{
    const union {
        int32_t bits;
        float real;
    } value = {(int32_t)bits};
    cell->kind = CELL_FLOAT;
    cell->real = value.real;
}

/* False if the value is damaged. */
static ALWAYS_INLINE bool read_scalar(enum pg_kind kind, struct span value, struct buf *output, struct cell *cell)
{
    static const uint8_t sizes[PG_ARRAY] = {
        [PG_BOOL] = 1,   [PG_INT2] = 2,  [PG_INT4] = 4, [PG_OID] = 4,  [PG_INT8] = 8,      [PG_FLOAT4] = 4,
        [PG_FLOAT8] = 8, [PG_UUID] = 16, [PG_DATE] = 4, [PG_TIME] = 8, [PG_TIMESTAMP] = 8, [PG_INSTANT] = 8};
    if (sizes[kind] && sizes[kind] != value.len)
        return false;
    switch (kind) {
    case PG_BOOL:
        set_integer(cell, CELL_BOOL, value.data[0] != 0);
        break;
    case PG_INT2:
        set_integer(cell, CELL_INT, pg_load_int(value.data, 2));
        break;
    case PG_INT4:
        set_integer(cell, CELL_INT, pg_load_int(value.data, 4));
        break;
    case PG_OID:
        set_integer(cell, CELL_INT, (uint32_t)pg_load_int(value.data, 4));
        break;
    case PG_INT8:
        set_integer(cell, CELL_BIGINT, pg_load_int(value.data, 8));
        break;
    case PG_FLOAT4:
        read_float(pg_load_int(value.data, 4), cell);
        break;
    case PG_FLOAT8: /* the same bits, through the union */
        set_integer(cell, CELL_DOUBLE, pg_load_int(value.data, 8));
        break;
    case PG_NUMERIC:
        return read_numeric(value, output, cell);
    case PG_UUID:
        output->len = 0;
        text_format_uuid(output, value.data);
        set_text(cell, CELL_TEXT, buf_get_span(output));
        break;
    case PG_DATE:
        read_date(pg_load_int(value.data, 4), cell);
        break;
    case PG_TIME:
        return read_time(pg_load_int(value.data, 8), cell);
    case PG_TIMESTAMP:
    case PG_INSTANT:
        read_timestamp(pg_load_int(value.data, 8), kind == PG_INSTANT ? CELL_INSTANT : CELL_TIMESTAMP, cell);
        break;
    case PG_JSONB:
        if (!value.len || value.data[0] != 1) /* its version */
            return false;
        set_text(cell, CELL_JSON, (struct span){value.data + 1, value.len - 1});
        break;
    default:
        set_text(cell, kind == PG_BYTES ? CELL_BINARY : kind == PG_JSON ? CELL_JSON : CELL_TEXT, value);
    }
    return true;
}

static enum pg_decode_status add_element(struct pg_decoder *decoder, struct unpack *in)
{
    int64_t len = pg_unpack_int(in, 4);
    struct span value = unpack_bytes(in, len == -1 ? 0 : (uint64_t)len);
    struct cell cell = {0};
    if (in->failed || (len != -1 && !read_scalar(decoder->type->element->kind, value, &decoder->element, &cell)))
        return PG_MALFORMED;
    return cell_write_json(&decoder->output, &cell, decoder->big_numbers) ? PG_DECODED : PG_NOT_UTF8;
}

static enum pg_decode_status add_dimension(struct pg_decoder *decoder, struct unpack *in, const int64_t *sizes,
                                           int64_t count)
{
    enum pg_decode_status status = count && sizes[0] < 1 ? PG_MALFORMED : PG_DECODED;
    buf_append_char(&decoder->output, '[');
    for (int64_t i = 0; !status && count && i < sizes[0]; i++) {
        if (i)
            buf_append_char(&decoder->output, ',');
        status = count > 1 ? add_dimension(decoder, in, sizes + 1, count - 1) : add_element(decoder, in);
    }
    buf_append_char(&decoder->output, ']');
    return status;
}

/* Not inline, so that scalars do not pay for this frame's stack protector. */
static NEVER_INLINE enum pg_decode_status read_array(struct pg_decoder *decoder, struct span value, struct cell *cell)
{
    struct unpack in = unpack_from_span(value);
    int64_t sizes[PG_DIMENSIONS_MAX];
    int64_t count = pg_unpack_int(&in, 4);
    if (count < 0 || count > PG_DIMENSIONS_MAX)
        return PG_MALFORMED;
    unpack_bytes(&in, 8); /* whether it has nulls, and its elements' type */
    for (int64_t i = 0; i < count; i++) {
        sizes[i] = pg_unpack_int(&in, 4);
        unpack_bytes(&in, 4); /* the first subscript */
    }
    decoder->output.len = 0;
    enum pg_decode_status status = add_dimension(decoder, &in, sizes, count);
    set_text(cell, CELL_JSON, buf_get_span(&decoder->output));
    return !status && (in.failed || in.remaining) ? PG_MALFORMED : status;
}

enum pg_decode_status pg_from_binary(struct pg_decoder *decoder, struct span value, struct cell *cell)
{
    enum pg_kind kind = decoder->type->kind;
    if (kind >= PG_ARRAY)
        return read_array(decoder, value, cell);
    return read_scalar(kind, value, &decoder->output, cell) ? PG_DECODED : PG_MALFORMED;
}
