#include "drivers/format/json_writer.h"

#include <stdlib.h>

#include "base/json.h"

struct json_writer {
    const struct format_writer_settings *settings;
    struct format_output *output;
    bool is_array;
    bool has_records;
};

static struct format_writer *create_writer(const struct format_writer_settings *settings, bool is_array)
{
    struct json_writer *writer = mem_new(sizeof(*writer));
    *writer = (struct json_writer){.settings = settings, .is_array = is_array};
    return (struct format_writer *)writer;
}

struct error *json_open_array_writer(const struct format_writer_settings *settings, struct format_writer **out)
{
    *out = create_writer(settings, true);
    return NULL;
}

struct error *json_open_lines_writer(const struct format_writer_settings *settings, struct format_writer **out)
{
    *out = create_writer(settings, false);
    return NULL;
}

struct error *json_encode_row(struct format_writer *handle, const struct row *row, struct buf *out)
{
    return row_write_json(out, row, ((struct json_writer *)handle)->settings->style);
}

struct error *json_begin_file(struct format_writer *handle, struct format_output *output)
{
    struct json_writer *writer = (struct json_writer *)handle;
    writer->output = output;
    if (writer->is_array)
        buf_append_char(&output->pending, '[');
    return NULL;
}

struct error *json_write_record(struct format_writer *handle, struct span record, struct span op)
{
    struct json_writer *writer = (struct json_writer *)handle;
    struct buf *out = &writer->output->pending;
    if (writer->is_array)
        buf_append_text(out, writer->has_records ? ",\n" : "\n");
    writer->has_records = true;
    buf_append_span(out, record);
    if (writer->settings->op_column) {
        out->len--; /* the closing brace */
        json_write_key(out, writer->settings->op_column);
        json_write_string(out, op);
        buf_append_char(out, '}');
    }
    if (!writer->is_array)
        buf_append_char(out, '\n');
    return writer->output->flush(writer->output);
}

struct error *json_end_file(struct format_writer *handle)
{
    struct json_writer *writer = (struct json_writer *)handle;
    if (writer->is_array)
        buf_append_text(&writer->output->pending, writer->has_records ? "\n]\n" : "]\n");
    return NULL;
}

void json_close_writer(struct format_writer *handle)
{
    free(handle);
}
