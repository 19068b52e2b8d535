#include "base/json.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_check.h"
#include "base/simd.h"
#include "base/text.h"

/* yyjson writes a scalar into a single allocation. Allocating it at the end of `out` saves a copy for every cell. */
static void *allocate_from_buffer(void *out, size_t size)
{
    return buf_reserve(out, size);
}

static void free_nothing(void *out, void *memory)
{
    (void)out, (void)memory;
}

static bool write_scalar(struct buf *out, const yyjson_val *value)
{
    const yyjson_alc allocator = {.malloc = allocate_from_buffer, .free = free_nothing, .ctx = out};
    size_t len = 0;
    bool written = yyjson_val_write_opts(value, 0, &allocator, &len, NULL) != NULL;
    out->len += len;
    return written;
}

static inline bool is_plain_ascii(simd_bytes bytes)
{
    return !simd_match_non_ascii((simd_bytes)((bytes < ' ') | (bytes == '"') | (bytes == '\\')) | bytes);
}

/* Copies `text`, of `size` to 2 * `size` bytes, in two overlapping moves. Returns false if it needs escaping or
 * validation. */
static inline bool copy_overlapping(char *to, struct span text, size_t size)
{
    uint64_t first = 0x2020202020202020, last = first;
    memcpy(&first, text.data, size);
    memcpy(&last, text.data + text.len - size, size);
    memcpy(to, &first, size);
    memcpy(to + text.len - size, &last, size);
    return is_plain_ascii((simd_bytes)(simd_halves){first, last});
}

/* Most cells are plain ASCII, and for those a call of yyjson costs more than the copy. */
static bool copy_if_plain(char *to, struct span text)
{
    if (text.len < SIMD_WIDTH)
        return text.len >= 8   ? copy_overlapping(to, text, 8)
               : text.len >= 4 ? copy_overlapping(to, text, 4)
               : text.len >= 2 ? copy_overlapping(to, text, 2)
                               : !text.len || copy_overlapping(to, text, 1);
    for (size_t at = 0;; at = MIN(at + SIMD_WIDTH, text.len - SIMD_WIDTH)) {
        simd_bytes bytes = simd_load(text.data + at);
        memcpy(to + at, &bytes, SIMD_WIDTH);
        if (!is_plain_ascii(bytes) || at == text.len - SIMD_WIDTH)
            return is_plain_ascii(bytes);
    }
}

static NEVER_INLINE bool write_escaped(struct buf *out, struct span text)
{
    yyjson_val value = {0};
    yyjson_set_strn(&value, text.data, text.len);
    return write_scalar(out, &value);
}

bool json_write_string(struct buf *out, struct span text)
{
    char *to = buf_reserve(out, text.len + 2);
    if (!copy_if_plain(to + 1, text))
        return write_escaped(out, text);
    to[0] = to[text.len + 1] = '"';
    buf_set_end(out, to + text.len + 2);
    return true;
}

void json_write_message(struct buf *out, const char *text)
{
    if (!text) {
        buf_append_text(out, "null");
        return;
    }
    struct buf valid = {0};
    for (struct unpack in = unpack_from_span(span_from_string(text)); in.remaining;) {
        size_t len = text_get_utf8_length((struct span){in.at, in.remaining});
        struct span character = unpack_bytes(&in, MAX(len, 1));
        buf_append_span(&valid, len ? character : span_from_string("\xef\xbf\xbd"));
    }
    json_write_string(out, buf_get_span(&valid));
    buf_free(&valid);
}

void json_write_double(struct buf *out, double number)
{
    yyjson_val value = {0};
    yyjson_set_real(&value, number);
    write_scalar(out, &value);
    if (out->data[out->len - 2] == '.' && out->data[out->len - 1] == '0')
        out->len -= 2;
}

/* The double that is nearest to `value` rounded to a multiple of 10^exponent. */
static double round_to_exponent(double value, int exponent)
{
    /* These are exact, so one multiplication or division rounds as strtod does. */
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (abs(exponent) < (int)COUNT(powers)) {
        double power = powers[abs(exponent)];
        return exponent < 0 ? rint(value * power) / power : rint(value / power) * power;
    }
    char text[32];
    (void)snprintf(text, sizeof(text), "%llde%d", llrint(value / pow(10, exponent)), exponent);
    return strtod(text, NULL);
}

void json_write_float(struct buf *out, float value)
{
    /* Adds digits until the value round-trips. The first six digits of a normal float always do. */
    int magnitude = fpclassify(value) == FP_ZERO ? 0 : (int)floor(log10(fabs((double)value)));
    for (int digits = isnormal(value) ? FLT_DIG : 1; digits <= FLT_DECIMAL_DIG; digits++) {
        double rounded = round_to_exponent(value, magnitude - digits + 1);
        /* Parsers round a midpoint between two floats differently, so the adjacent doubles must round-trip too. */
        if ((float)(rounded * (1 + DBL_EPSILON)) == value && (float)(rounded * (1 - DBL_EPSILON)) == value) {
            json_write_double(out, rounded);
            return;
        }
    }
    json_write_double(out, value);
}

/* Appends the first `len` bytes at `from`, at most SIMD_WIDTH, less the white space outside strings. It reads and
 * writes up to twice SIMD_WIDTH. */
static inline char *compact_block(char *to, const char *from, size_t len, struct simd_json_scan *scan)
{
    simd_bytes bytes = simd_load(from);
    memcpy(to, &bytes, SIMD_WIDTH);
    unsigned spaces = simd_match_at_most(bytes, ' ') & ~simd_match_quoted(scan, bytes) & ((1U << len) - 1);
    for (; spaces; spaces &= spaces - 1, to--) {
        int at = __builtin_ctz(spaces);
        memcpy(to + at, from + at + 1, SIMD_WIDTH);
    }
    return to + len;
}

void json_write_compact(struct buf *out, struct span json)
{
    char *to = buf_reserve(out, json.len + 2 * SIMD_WIDTH);
    struct simd_json_scan scan = {0};
    size_t at = 0;
    for (; json.len - at >= 2 * SIMD_WIDTH; at += SIMD_WIDTH)
        to = compact_block(to, json.data + at, SIMD_WIDTH, &scan);
    char tail[3 * SIMD_WIDTH] = {0};
    size_t tail_len = json.len - at;
    if (tail_len)
        memcpy(tail, json.data + at, tail_len);
    for (at = 0; at < tail_len; at += SIMD_WIDTH)
        to = compact_block(to, tail + at, MIN(tail_len - at, SIMD_WIDTH), &scan);
    buf_set_end(out, to);
}

void json_write_value(struct buf *out, yyjson_val *value)
{
    if (!yyjson_is_ctn(value)) {
        write_scalar(out, value);
        return;
    }
    size_t len = 0;
    char *text = yyjson_val_write(value, 0, &len);
    buf_append(out, text, len);
    free(text);
}

yyjson_doc *json_parse(struct span json)
{
    return yyjson_read(json.data, json.len, YYJSON_READ_NUMBER_AS_RAW);
}

bool json_is_valid(struct span json)
{
    struct buf scratch = {0};
    bool is_valid = json_check(json, 0, &scratch);
    buf_free(&scratch);
    return is_valid;
}

struct span json_get_span(yyjson_val *value)
{
    if (!yyjson_is_str(value) && !yyjson_is_raw(value))
        return (struct span){"", 0};
    return (struct span){unsafe_yyjson_get_str(value), unsafe_yyjson_get_len(value)};
}

int64_t json_get_int(yyjson_val *value, int64_t default_value)
{
    int64_t number = 0;
    return text_to_int(json_get_span(value), &number) ? number : default_value;
}

void json_write_key(struct buf *out, const char *name)
{
    json_write_comma(out);
    json_write_message(out, name);
    buf_append_char(out, ':');
}

void json_put_text(struct buf *out, const char *name, const char *text)
{
    json_write_key(out, name);
    json_write_message(out, text);
}

void json_put_int(struct buf *out, const char *name, int64_t value)
{
    json_write_key(out, name);
    buf_append_int(out, value);
}

void json_put_bool(struct buf *out, const char *name, bool value)
{
    json_write_key(out, name);
    buf_append_text(out, value ? "true" : "false");
}

void json_put_seconds(struct buf *out, const char *name, double seconds)
{
    json_write_key(out, name);
    json_write_double(out, round(seconds * 1000) / 1000);
}
