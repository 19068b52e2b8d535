#include "drivers/format/csv_document.h"

#include "base/json.h"
#include "drivers/format/csv_field.h"

/* Removes the first field from `*rest`. After the last field, `rest->data` is NULL. */
static bool split_field(struct span *rest, char delimiter, struct span *field)
{
    if (!rest->data)
        return false;
    const char *end = rest->data + rest->len;
    const char *field_end = csv_find_field_end(rest->data, end, delimiter, '\n');
    if (!field_end || (field_end < end && *field_end != delimiter))
        return false;
    *field = (struct span){rest->data, (size_t)(field_end - rest->data)};
    *rest = field_end < end ? (struct span){field_end + 1, rest->len - field->len - 1} : (struct span){0};
    return true;
}

static bool read_next_field(struct document *rest, struct row_arena *arena, struct document_member *member)
{
    struct span field;
    if (!split_field(&rest->cell.text, ((const struct csv_document_format *)rest->format)->delimiter, &field))
        return false;
    member->value =
        (struct document){field.len ? DOCUMENT_UNTYPED : DOCUMENT_SCALAR, csv_decode_field(field, arena), NULL};
    return true;
}

static bool write_fields(struct buf *out, const struct document *document, bool big_numbers)
{
    struct row_arena arena = {0};
    struct document rest = *document;
    struct document_member member;
    bool is_valid = true;
    buf_append_char(out, '[');
    while (read_next_field(&rest, &arena, &member)) {
        json_write_comma(out);
        is_valid &= cell_write_json(out, &member.value.cell, big_numbers);
    }
    buf_append_char(out, ']');
    row_arena_free(&arena);
    return is_valid;
}

struct csv_document_format csv_create_document_format(char delimiter)
{
    return (struct csv_document_format){{read_next_field, write_fields}, delimiter};
}

struct document csv_parse_document(const struct csv_document_format *format, struct span text)
{
    struct span line = text;
    line.len -= line.len && line.data[line.len - 1] == '\n';
    line.len -= line.len && line.data[line.len - 1] == '\r';
    struct span field;
    for (struct span rest = line; rest.data;) {
        if (!split_field(&rest, format->delimiter, &field))
            return (struct document){DOCUMENT_UNPARSABLE, cell_from_text(CELL_TEXT, text), NULL};
    }
    return (struct document){DOCUMENT_FIELDS, cell_from_text(CELL_TEXT, line), &format->format};
}
