/* The small parsers and encoders of base/. */
#include "base/text.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/url.h"
#include "tests/fuzz/targets/fuzz.h"

static void check_timestamp(struct span input, struct buf *out)
{
    struct timestamp timestamp;
    struct timestamp reparsed;
    /* An offset can carry the last day of the six-digit years into a seventh digit. */
    if (!timestamp_parse(input, &timestamp) ||
        llabs(timestamp.seconds) > timestamp_count_days(990000, 1, 1) * DAY_SECONDS)
        return;
    out->len = 0;
    timestamp_format_instant(out, timestamp);
    must(timestamp_parse(buf_get_span(out), &reparsed) == TIMESTAMP_INSTANT &&
         timestamp_compare(timestamp, reparsed) == 0);
}

static void check_quantities(const char *text, struct buf *out)
{
    int64_t number = 0;
    if (text_to_duration(text, &number)) {
        must(number >= 0);
        text_format_duration(out, number);
    }
    if (text_to_size(text, &number)) {
        must(number >= 0);
        text_format_size(out, number);
    }
}

static void check_json_string(struct span input, struct buf *out)
{
    out->len = 0;
    must(json_write_string(out, input) == text_is_utf8(input));
    yyjson_doc *doc = json_parse(buf_get_span(out));
    must(!out->len || (doc && span_equal(json_get_span(yyjson_doc_get_root(doc)), input)));
    yyjson_doc_free(doc);
}

static void check_compact(struct span input, struct buf *out)
{
    yyjson_doc *original = json_parse(input);
    if (!original)
        return;
    out->len = 0;
    json_write_compact(out, input);
    fuzz_check_json(buf_get_span(out));
    yyjson_doc *compact = json_parse(buf_get_span(out));
    struct buf written = {0};
    out->len = 0;
    json_write_value(out, yyjson_doc_get_root(original));
    json_write_value(&written, yyjson_doc_get_root(compact));
    must(span_equal(buf_get_span(out), buf_get_span(&written)));
    buf_free(&written);
    yyjson_doc_free(compact);
    yyjson_doc_free(original);
}

static void check_encodings(struct span input, struct buf *out)
{
    struct buf decoded = {0};
    out->len = 0;
    text_encode_base64(out, input);
    must(text_decode_base64(&decoded, buf_get_span(out)) && span_equal(buf_get_span(&decoded), input));
    out->len = decoded.len = 0;
    text_encode_percent(out, input);
    text_decode_percent(&decoded, buf_get_span(out));
    must(span_equal(buf_get_span(&decoded), input));
    text_decode_base64(&decoded, input);
    text_decode_percent(&decoded, input);
    out->len = 0;
    text_escape_unprintable(out, input);
    must(text_is_utf8(buf_get_span(out)) && !strpbrk(buf_get_string(out), "\033\r\n"));
    buf_free(&decoded);
}

void fuzz_text(struct span input)
{
    struct pool pool = {0};
    struct buf out = {0};
    struct url url;
    const char *text = pool_copy(&pool, input.data, input.len);
    check_timestamp(input, &out);
    check_quantities(text, &out);
    check_json_string(input, &out);
    check_compact(input, &out);
    check_encodings(input, &out);
    url_parse(&pool, text, &url);
    free(url_get_origin(text));
    buf_free(&out);
    pool_free(&pool);
}
