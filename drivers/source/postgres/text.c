/* The text format, with DateStyle ISO and bytea_output hex: all of Redshift's values, and in PostgreSQL those that have
 * no binary form here. */
#include <ctype.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "drivers/source/postgres/decode.h"

#define TSTZRANGE_OID 3910
#define TSTZMULTIRANGE_OID 4534

static enum pg_decode_status decode_text(struct pg_decoder *decoder, const struct pg_type *type, struct span text,
                                         struct buf *output, struct cell *cell);

static bool skip_char(struct unpack *in, char c)
{
    bool found = in->remaining && *in->at == c;
    unpack_bytes(in, found);
    return found;
}

static bool read_real(enum pg_kind kind, struct span text, struct buf *output, struct cell *cell)
{
    char *end = NULL;
    buf_set(output, text);
    if (kind == PG_FLOAT4)
        *cell = (struct cell){CELL_FLOAT, .real = strtof(buf_get_string(output), &end)};
    else
        *cell = (struct cell){CELL_DOUBLE, .real = strtod(buf_get_string(output), &end)};
    return text.len && end == output->data + text.len;
}

static size_t skip_digits(struct unpack *in)
{
    size_t count = 0;
    while (count < in->remaining && isdigit((unsigned char)in->at[count]))
        count++;
    return unpack_bytes(in, count).len;
}

/* NaN and Infinity stay text. */
static bool is_number(struct span text)
{
    struct unpack in = unpack_from_span(text);
    skip_char(&in, '-');
    return (skip_char(&in, '0') || skip_digits(&in)) && (!skip_char(&in, '.') || skip_digits(&in)) && !in.remaining;
}

static bool read_hex(struct span text, struct buf *output, struct cell *cell)
{
    struct unpack in = unpack_from_span(text);
    if (skip_char(&in, '\\'))
        skip_char(&in, 'x');
    bool valid = text_decode_hex(output, (struct span){in.at, in.remaining});
    *cell = cell_from_text(CELL_BINARY, buf_get_span(output));
    return valid;
}

/* Infinity, BC dates and five-digit years remain the server's text. */
static void read_timestamp_text(enum cell_kind kind, struct span text, struct cell *cell)
{
    struct timestamp time = {0};
    if (timestamp_parse(text, &time))
        *cell = (struct cell){kind, .time = time};
}

/* The server prints the bounds of a tstzrange, each in double quotes, in the session's time zone. This prints them as
 * it does in UTC. */
static void read_instant_range(struct span text, struct buf *output, struct cell *cell)
{
    for (struct unpack in = unpack_from_span(text); in.remaining;) {
        const char *quote = memchr(in.at, '"', in.remaining);
        struct span part = unpack_bytes(&in, quote ? (size_t)(quote - in.at) : in.remaining);
        struct timestamp bound;
        if (timestamp_parse(part, &bound) == TIMESTAMP_INSTANT) {
            timestamp_format_date(output, bound);
            bound.seconds = (bound.seconds % DAY_SECONDS + DAY_SECONDS) % DAY_SECONDS;
            buf_append_char(output, ' ');
            timestamp_format_time(output, bound);
            buf_append_text(output, "+00");
        } else {
            buf_append_span(output, part);
        }
        buf_append_span(output, unpack_bytes(&in, quote != NULL));
    }
    *cell = cell_from_text(CELL_TEXT, buf_get_span(output));
}

/* Reads one element or field, up to a character in `ends`. Inside double quotes, \x and "" stand for x and ". */
static bool take_item(struct unpack *in, const char *ends, struct buf *item)
{
    bool quoted = skip_char(in, '"');
    item->len = 0;
    while (in->remaining && (quoted || !strchr(ends, *in->at))) {
        char c = (char)unpack_byte(in);
        if (quoted && c == '"' && !skip_char(in, '"'))
            break;
        buf_append_char(item, quoted && c == '\\' ? (char)unpack_byte(in) : c);
    }
    return quoted;
}

static enum pg_decode_status add_item(struct pg_decoder *decoder, const struct pg_type *type, struct unpack *in,
                                      const char *ends, const char *null, struct buf *out)
{
    struct buf item = {0};
    struct buf output = {0};
    struct cell cell = {0};
    enum pg_decode_status status = PG_DECODED;
    if (take_item(in, ends, &item) || !span_equal(buf_get_span(&item), span_from_string(null)))
        status = decode_text(decoder, type, (struct span){buf_get_string(&item), item.len}, &output, &cell);
    if (!status && !cell_write_json(out, &cell, decoder->big_numbers))
        status = PG_NOT_UTF8;
    buf_free(&item);
    buf_free(&output);
    return status;
}

static enum pg_decode_status add_array(struct pg_decoder *decoder, const struct pg_type *type, struct unpack *in,
                                       struct buf *out)
{
    const char ends[] = {type->delimiter, '}', 0};
    enum pg_decode_status status = PG_DECODED;
    if (skip_char(in, '[')) { /* subscripts that do not start at 1: [0:2]={...} */
        while (in->remaining && unpack_byte(in) != '=')
            continue;
    }
    int depth = 0;
    do {
        for (; skip_char(in, '{'); depth++)
            buf_append_char(out, '[');
        if (!depth || depth > PG_DIMENSIONS_MAX || !in->remaining)
            return PG_MALFORMED;
        if (*in->at != '}' || out->data[out->len - 1] != '[')
            status = add_item(decoder, type->element, in, ends, "NULL", out);
        for (; depth && skip_char(in, '}'); depth--)
            buf_append_char(out, ']');
        if (depth)
            buf_append_char(out, ',');
    } while (!status && depth && skip_char(in, type->delimiter));
    return !status && depth ? PG_MALFORMED : status;
}

static enum pg_decode_status add_record(struct pg_decoder *decoder, const struct pg_type *type, struct unpack *in,
                                        struct buf *out)
{
    enum pg_decode_status status = skip_char(in, '(') ? PG_DECODED : PG_MALFORMED;
    buf_append_char(out, '{');
    for (size_t i = 0; !status && i < type->field_count; i++) {
        if (i && !skip_char(in, ','))
            return PG_MALFORMED;
        json_write_comma(out);
        buf_append_span(out, type->fields[i].label);
        status = add_item(decoder, type->fields[i].type, in, ",)", "", out);
    }
    buf_append_char(out, '}');
    return status || skip_char(in, ')') ? status : PG_MALFORMED;
}

static enum pg_decode_status read_container(struct pg_decoder *decoder, const struct pg_type *type, struct span text,
                                            struct buf *output, struct cell *cell)
{
    struct unpack in = unpack_from_span(text);
    enum pg_decode_status status = (type->kind == PG_ARRAY ? add_array : add_record)(decoder, type, &in, output);
    *cell = cell_from_text(CELL_JSON, buf_get_span(output));
    return !status && (in.failed || in.remaining) ? PG_MALFORMED : status;
}

static enum pg_decode_status decode_text(struct pg_decoder *decoder, const struct pg_type *type, struct span text,
                                         struct buf *output, struct cell *cell)
{
    bool is_valid = true;
    output->len = 0;
    *cell = cell_from_text(CELL_TEXT, text);
    switch (type->kind) {
    case PG_BOOL:
        *cell = (struct cell){CELL_BOOL, .integer = text.len && text.data[0] == 't'};
        break;
    case PG_INT2:
    case PG_INT4:
    case PG_OID:
    case PG_INT8:
        cell->kind = type->kind == PG_INT8 ? CELL_BIGINT : CELL_INT;
        is_valid = text_to_int(text, &cell->integer);
        break;
    case PG_FLOAT4:
    case PG_FLOAT8:
        is_valid = read_real(type->kind, text, output, cell);
        break;
    case PG_NUMERIC:
        cell->kind = is_number(text) ? CELL_DECIMAL : CELL_TEXT;
        break;
    case PG_BYTES:
        is_valid = read_hex(text, output, cell);
        break;
    case PG_DATE:
        read_timestamp_text(CELL_DATE, text, cell);
        break;
    case PG_TIMESTAMP:
        read_timestamp_text(CELL_TIMESTAMP, text, cell);
        break;
    case PG_INSTANT:
        read_timestamp_text(CELL_INSTANT, text, cell);
        break;
    case PG_JSON:
    case PG_JSONB:
    case PG_ANONYMOUS:
        cell->kind = CELL_JSON;
        break;
    case PG_SUPER:
        cell->kind = json_is_valid(text) ? CELL_JSON : CELL_TEXT;
        break;
    case PG_ARRAY:
    case PG_RECORD:
        return read_container(decoder, type, text, output, cell);
    default:
        if (type->oid == TSTZRANGE_OID || type->oid == TSTZMULTIRANGE_OID)
            read_instant_range(text, output, cell);
    }
    return is_valid ? PG_DECODED : PG_MALFORMED;
}

enum pg_decode_status pg_from_text(struct pg_decoder *decoder, struct span value, struct cell *cell)
{
    return decode_text(decoder, decoder->type, value, &decoder->output, cell);
}
