#include "drivers/format/format.h"
#include "drivers/storage/xml.h"
#include "tests/fuzz/targets/fuzz.h"

struct memory_reader {
    struct storage_reader reader;
    struct span bytes;
};

static struct error *read_memory(struct storage_reader *reader, int64_t offset, size_t length, struct buf *out)
{
    must(offset >= 0 && offset + (int64_t)length <= reader->size);
    buf_append(out, ((struct memory_reader *)reader)->bytes.data + offset, length);
    return NULL;
}

/* Appends the file's rows as JSON, and returns whether it is valid. */
static bool read_file(const struct format *format, struct span bytes, size_t read_size, struct buf *rows)
{
    const struct format_reader_settings settings = {.row_limit = 1 << 20};
    struct memory_reader input = {{"input", (int64_t)bytes.len, read_size, read_memory, NULL}, bytes};
    struct format_reader *reader = NULL;
    struct schema schema;
    struct error *err = format->open_reader(&settings, &input.reader, &reader, &schema);
    for (const struct row *row = NULL; !err && rows->len < 1 << 20 && !(err = format->read_row(reader, &row)) && row;) {
        fuzz_check_row(row);
        must(fuzz_ok(row_write_json(rows, row, (struct json_style){0})));
    }
    format->close_reader(reader);
    return fuzz_ok(err);
}

/* The result must not depend on where the blocks end. */
static void check_format(const struct format *format, struct span input)
{
    struct buf expected = {0};
    struct buf actual = {0};
    const bool is_valid = read_file(format, input, 1 << 16, &expected);
    const bool is_valid_in_small_blocks = read_file(format, input, 5, &actual);
    if (expected.len < 1 << 20 && actual.len < 1 << 20) {
        must(is_valid == is_valid_in_small_blocks);
        must(!is_valid || span_equal(buf_get_span(&expected), buf_get_span(&actual)));
    }
    buf_free(&expected);
    buf_free(&actual);
}

void fuzz_csv(struct span input)
{
    check_format(&format_csv, input);
}

void fuzz_json(struct span input)
{
    check_format(&format_json_array, input);
    check_format(&format_ndjson, input);
}

void fuzz_xml(struct span input)
{
    struct pool pool = {0};
    struct span entry;
    for (struct span rest = input; xml_next_element(&rest, "Contents", &entry);) {
        must(entry.data >= input.data && entry.data + entry.len <= rest.data);
        const char *key = xml_get_text(&pool, entry, "Key");
        must(!key || strlen(key) <= entry.len);
    }
    pool_free(&pool);
}
