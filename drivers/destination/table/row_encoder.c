#include "drivers/destination/table/row_encoder.h"

#include <ctype.h>

#include <strings.h>

#include "base/document.h"
#include "base/text.h"
#include "drivers/format/cell_codec.h"

static struct error *write_cell(struct row_encoder *encoder, struct field *field, const struct cell *cell,
                                struct buf *out);

static struct error *write_member(struct row_encoder *encoder, struct table *table, struct span name,
                                  const struct document *value, struct buf *out)
{
    struct field *field = NULL;
    struct error *err = layout_get_field(encoder->layout, table, name, &field);
    struct cell cell = value->cell;
    if (document_has_members(value))
        document_to_cell(value, true, &encoder->scratch, &cell);
    return err ? err : write_cell(encoder, field, &cell, out);
}

/* The members of an object become columns. Any other element goes in the column `value`. */
static struct error *write_element(struct row_encoder *encoder, struct table *table, struct document element,
                                   struct buf *out)
{
    struct error *err = NULL;
    struct document_member member;
    buf_append_char(out, 1);
    if (element.kind != DOCUMENT_OBJECT)
        err = write_member(encoder, table, span_from_string("value"), &element, out);
    while (!err && element.kind == DOCUMENT_OBJECT && document_next(&element, &encoder->scratch, &member))
        err = write_member(encoder, table, member.name, &member.value, out);
    pack_u64_le(out, 0);
    return err;
}

static struct error *write_array(struct row_encoder *encoder, struct field *field, const struct cell *cell,
                                 struct buf *out)
{
    struct document array = {.cell = *cell};
    if (cell->kind == CELL_JSON)
        array = document_from_json(cell->text, &encoder->scratch);
    else if (cell->kind == CELL_TEXT)
        array = document_parse(cell->text, &encoder->scratch);
    if (array.kind == DOCUMENT_SCALAR && array.cell.kind == CELL_NULL)
        return NULL;
    if (!document_has_members(&array))
        return error_new(
            ERROR_DATA, RETRY_NEVER, "make it an array or null in the query, or take it out of childTables",
            "\"%s\" is in destination.childTables, but holds a value that is no array or object", field->declared.name);
    pack_u64_le(out, field->tag | CELL_JSON);
    struct error *err = array.kind == DOCUMENT_OBJECT ? write_element(encoder, field->child, array, out) : NULL;
    struct document_member member;
    while (!err && array.kind == DOCUMENT_ARRAY && document_next(&array, &encoder->scratch, &member))
        err = write_element(encoder, field->child, member.value, out);
    buf_append_char(out, 0);
    return err;
}

static bool is_json_number(const struct cell *cell)
{
    return cell->kind == CELL_JSON && cell->text.len && isdigit((unsigned char)cell->text.data[cell->text.len - 1]);
}

static struct error *write_cell(struct row_encoder *encoder, struct field *field, const struct cell *cell,
                                struct buf *out)
{
    struct cell number = {.kind = CELL_INT};
    if (cell->kind == CELL_NULL)
        return NULL;
    if (cell->kind == CELL_TEXT && !text_is_utf8(cell->text))
        return new_invalid_utf8_error(field->declared.name);
    if (field->child)
        return write_array(encoder, field, cell, out);
    if (field->declared.type != TYPE_JSON && is_json_number(cell)) {
        if (!text_to_int(cell->text, &number.integer))
            number = cell_from_text(CELL_DECIMAL, cell->text);
        cell = &number;
    }
    field_observe(field, cell);
    if (encoder->checks_values && field->stored)
        field_check_value(field, cell, &encoder->coerced);
    pack_u64_le(out, field->tag | (cell->kind == CELL_BIGINT ? CELL_INT : cell->kind));
    cell_pack(out, cell);
    return NULL;
}

/* The model may spell a key in another letter case than the rows do. */
static const char *get_model_spelling(const struct field_list *key_fields, const struct row *row, size_t index,
                                      const char *name)
{
    for (size_t i = 0; i < key_fields->count; i++) {
        const char *spelling = key_fields->items[i]->declared.name;
        if (strcasecmp(spelling, name) == 0 && column_find(row->columns, row->count, spelling) == (int)index)
            return spelling;
    }
    return name;
}

struct error *row_encoder_write(struct row_encoder *encoder, const struct row *row, struct buf *out)
{
    struct layout *layout = encoder->layout;
    struct table *root = layout->tables[0];
    struct error *err = NULL;
    if (layout->count > 1)
        row_arena_reset(&encoder->scratch);
    for (size_t i = 0; !err && i < row->count; i++) {
        struct field *field = layout->static_fields ? layout->static_fields[i] : NULL;
        if (!field) {
            const char *name = get_model_spelling(&root->key, row, i, row->columns[i].name);
            err = layout_get_field(layout, root, span_from_string(get_model_spelling(&layout->group, row, i, name)),
                                   &field);
        }
        if (!err)
            err = write_cell(encoder, field, &row->cells[i], out);
    }
    pack_u64_le(out, 0);
    return err;
}

void row_encoder_free(struct row_encoder *encoder)
{
    row_arena_free(&encoder->scratch);
    buf_free(&encoder->coerced);
}
