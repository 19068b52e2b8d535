/* The input is a Parquet file. The rows that can be read from it are written to another, which must be readable. */
#include "drivers/format/format.h"
#include "tests/fuzz/targets/fuzz.h"

#define ROW_COUNT_MAX 200 /* a few bytes can encode billions of rows */
#define ROW_LIMIT (64 << 10)

struct memory_file {
    struct storage_reader reader;
    struct span content;
};

static struct error *read_range(struct storage_reader *reader, int64_t offset, size_t length, struct buf *out)
{
    const struct memory_file *file = (struct memory_file *)reader;
    must(offset >= 0 && (size_t)offset + length <= file->content.len);
    buf_append(out, file->content.data + offset, length);
    return NULL;
}

static struct error *keep_pending(struct format_output *output)
{
    (void)output;
    return NULL;
}

static bool write_records(struct format_writer *writer, struct span records, struct format_output *output)
{
    bool is_written = fuzz_ok(format_parquet.begin_file(writer, output));
    for (struct unpack in = unpack_from_span(records); in.remaining && is_written;)
        is_written = fuzz_ok(format_parquet.write_record(writer, unpack_span(&in), (struct span){0}));
    return is_written && fuzz_ok(format_parquet.end_file(writer));
}

/* Returns the number of rows that it copied to `output`, or -1 if it wrote no file. */
static int copy_rows(struct span content, struct format_output *output)
{
    struct memory_file file = {
        {.name = "input", .size = (int64_t)content.len, .preferred_read_size = 1, .read = read_range}, content};
    const struct format_reader_settings reader_settings = {.row_limit = ROW_LIMIT};
    struct format_writer_settings writer_settings = {.compression = COMPRESSION_SNAPPY};
    struct format_reader *reader = NULL;
    struct format_writer *writer = NULL;
    struct buf record = {0};
    struct buf records = {0};
    const struct row *row = NULL;
    int row_count = 0;
    bool is_open =
        fuzz_ok(format_parquet.open_reader(&reader_settings, &file.reader, &reader, &writer_settings.schema)) &&
        fuzz_ok(format_parquet.open_writer(&writer_settings, &writer));
    for (; is_open && row_count < ROW_COUNT_MAX && fuzz_ok(format_parquet.read_row(reader, &row)) && row; row_count++) {
        fuzz_check_row(row);
        record.len = 0;
        if (!fuzz_ok(format_parquet.encode_row(writer, row, &record)))
            break;
        pack_span(&records, buf_get_span(&record));
    }
    must(!is_open || write_records(writer, buf_get_span(&records), output));
    format_parquet.close_writer(writer);
    format_parquet.close_reader(reader);
    buf_free(&record);
    buf_free(&records);
    return is_open ? row_count : -1;
}

void fuzz_parquet(struct span input)
{
    struct format_output first = {.flush = keep_pending};
    struct format_output second = {.flush = keep_pending};
    int row_count = copy_rows(input, &first);
    must(row_count < 0 || copy_rows(buf_get_span(&first.pending), &second) == row_count);
    buf_free(&first.pending);
    buf_free(&second.pending);
}
