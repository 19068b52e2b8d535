/* A record is the row's line. With a dynamic schema, the line cannot be built until all columns are known, so a record
 * is then a sequence of column names and encoded fields. */
#include "drivers/format/csv_writer.h"

#include <stdlib.h>

#include "base/column_registry.h"
#include "base/text.h"
#include "drivers/format/formula.h"

#define LINE_END "\r\n"

struct csv_writer {
    const struct format_writer_settings *settings;
    struct format_output *output;
    struct column_registry columns;
    uint8_t needs_quotes[256];
    bool may_delimit_scalars; /* the delimiter may occur in a number, a time or a boolean */
    uint64_t guarded_count;
    struct buf cell_text;
    struct buf field;
    struct span *fields; /* one row of a dynamic schema, by column index */
};

struct error *csv_open_writer(const struct format_writer_settings *settings, struct format_writer **out)
{
    struct csv_writer *writer = mem_new(sizeof(*writer));
    *out = (struct format_writer *)writer;
    writer->settings = settings;
    writer->needs_quotes['"'] = writer->needs_quotes['\r'] = writer->needs_quotes['\n'] = 1;
    writer->needs_quotes[(uint8_t)settings->delimiter] = 1;
    writer->may_delimit_scalars = strchr("+-.:", settings->delimiter) != NULL;
    struct error *err = NULL;
    for (size_t i = 0, index = 0; !err && i < settings->schema.count; i++)
        err = column_registry_add(&writer->columns, span_from_string(settings->schema.columns[i].name), &index);
    return err;
}

/* Returns false if `text` is not UTF-8. */
static bool append_text_field(const struct csv_writer *writer, struct buf *out, struct span text)
{
    unsigned needs_quotes = 0;
    unsigned all_bits = 0;
    for (size_t i = 0; i < text.len; i++) {
        needs_quotes |= writer->needs_quotes[(uint8_t)text.data[i]];
        all_bits |= (uint8_t)text.data[i];
    }
    /* A line of just \. would end PostgreSQL's COPY. */
    if (needs_quotes || !text.len || span_equal(text, span_from_string("\\.")))
        text_quote(out, text, '"');
    else
        buf_append_span(out, text);
    return all_bits < 0x80 || text_is_utf8(text);
}

static bool append_field(struct csv_writer *writer, struct buf *out, const struct cell *cell)
{
    const bool guards_formulas = writer->settings->guards_formulas;
    const bool is_scalar = cell->kind != CELL_TEXT && cell->kind != CELL_JSON && cell->kind != CELL_BINARY;
    if (is_scalar && (!writer->may_delimit_scalars || cell->kind == CELL_NULL)) {
        cell_write_text(out, cell);
        return true;
    }
    if (cell->kind == CELL_TEXT && !(guards_formulas && text_is_formula(cell->text)))
        return append_text_field(writer, out, cell->text);
    struct buf *guarded_text = &writer->cell_text;
    buf_set(guarded_text, span_from_string("'"));
    cell_write_text(guarded_text, cell);
    struct span text = {guarded_text->data + 1, guarded_text->len - 1};
    /* Binary cells are included because base64 may start with a plus sign. */
    bool is_guarded = guards_formulas && !is_scalar && cell->kind != CELL_JSON && text_is_formula(text);
    writer->guarded_count += is_guarded;
    return append_text_field(writer, out, is_guarded ? buf_get_span(guarded_text) : text);
}

static struct error *encode_line(struct csv_writer *writer, const struct row *row, struct buf *out)
{
    const char delimiter = writer->settings->delimiter;
    for (size_t i = 0; i < row->count; i++) {
        if (i)
            buf_append_char(out, delimiter);
        if (!append_field(writer, out, &row->cells[i]))
            return new_invalid_utf8_error(row->columns[i].name);
    }
    return NULL;
}

static struct error *encode_named_fields(struct csv_writer *writer, const struct row *row, struct buf *out)
{
    struct error *err = NULL;
    for (size_t i = 0, index = 0; !err && i < row->count; i++) {
        struct span name = span_from_string(row->columns[i].name);
        writer->field.len = 0;
        if (!append_field(writer, &writer->field, &row->cells[i]))
            return new_invalid_utf8_error(name.data);
        pack_span(out, name);
        pack_span(out, buf_get_span(&writer->field));
        err = column_registry_add(&writer->columns, name, &index);
    }
    return err;
}

struct error *csv_encode_row(struct format_writer *handle, const struct row *row, struct buf *out)
{
    struct csv_writer *writer = (struct csv_writer *)handle;
    writer->guarded_count = 0;
    return (writer->settings->schema.is_dynamic ? encode_named_fields : encode_line)(writer, row, out);
}

static void append_header(struct csv_writer *writer, struct buf *out)
{
    const struct column_registry *columns = &writer->columns;
    const char *op_column = writer->settings->op_column;
    const size_t count = columns->count + (op_column != NULL);
    for (size_t i = 0; i < count; i++) {
        struct cell name =
            cell_from_text(CELL_TEXT, i < columns->count ? columns->names[i] : span_from_string(op_column));
        append_field(writer, out, &name);
        if (i + 1 < count)
            buf_append_char(out, writer->settings->delimiter);
        else
            buf_append_text(out, LINE_END);
    }
}

struct error *csv_begin_file(struct format_writer *handle, struct format_output *output)
{
    struct csv_writer *writer = (struct csv_writer *)handle;
    writer->output = output;
    writer->fields = mem_new((writer->columns.count + 1) * sizeof(*writer->fields));
    writer->guarded_count = 0;
    if (writer->settings->has_bom)
        buf_append_text(&output->pending, "\xef\xbb\xbf");
    if (writer->settings->has_header)
        append_header(writer, &output->pending);
    return NULL;
}

static void append_named_fields(struct csv_writer *writer, struct buf *out, struct span record)
{
    size_t index = 0;
    for (struct unpack in = unpack_from_span(record); in.remaining;) {
        /* This cannot fail, since csv_encode_row has added the name. */
        error_free(column_registry_add(&writer->columns, unpack_span(&in), &index));
        writer->fields[index] = unpack_span(&in);
    }
    for (size_t i = 0; i < writer->columns.count; i++) {
        if (i)
            buf_append_char(out, writer->settings->delimiter);
        buf_append_span(out, writer->fields[i]);
        writer->fields[i].len = 0;
    }
}

struct error *csv_write_record(struct format_writer *handle, struct span record, struct span op)
{
    struct csv_writer *writer = (struct csv_writer *)handle;
    struct buf *out = &writer->output->pending;
    if (writer->settings->schema.is_dynamic)
        append_named_fields(writer, out, record);
    else
        buf_append_span(out, record);
    if (writer->settings->op_column) {
        buf_append_char(out, writer->settings->delimiter);
        buf_append_span(out, op);
    }
    buf_append_text(out, LINE_END);
    return writer->output->flush(writer->output);
}

uint64_t csv_get_guarded_count(const struct format_writer *handle)
{
    return ((const struct csv_writer *)handle)->guarded_count;
}

void csv_close_writer(struct format_writer *handle)
{
    struct csv_writer *writer = (struct csv_writer *)handle;
    if (!writer)
        return;
    column_registry_free(&writer->columns);
    buf_free(&writer->cell_text);
    buf_free(&writer->field);
    free(writer->fields);
    free(writer);
}
