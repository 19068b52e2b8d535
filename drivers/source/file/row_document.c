#include "drivers/source/file/row_document.h"

static bool is_partition_cell(const struct row_document *state, const struct cell *cell)
{
    for (size_t i = 0; i < state->partitions->count; i++) {
        if (state->partitions->cells[i].text.data == cell->text.data)
            return true;
    }
    return false;
}

/* `rest->cell.text.len` counts the members that remain. */
static bool read_next_member(struct document *rest, struct row_arena *arena, struct document_member *member)
{
    const struct row_document *state = (const struct row_document *)rest->format;
    if (!rest->cell.text.len)
        return false;
    const size_t index = state->row.count - rest->cell.text.len--;
    const struct cell *cell = &state->row.cells[index];
    const bool is_untyped = cell->kind == CELL_TEXT && (state->has_untyped_cells || is_partition_cell(state, cell));
    member->name = span_from_string(state->row.columns[index].name);
    member->value = cell->kind == CELL_JSON
                        ? document_from_json(cell->text, arena)
                        : (struct document){is_untyped ? DOCUMENT_UNTYPED : DOCUMENT_SCALAR, *cell, NULL};
    return true;
}

static bool write_row(struct buf *out, const struct document *document, bool big_numbers)
{
    const struct row_document *state = (const struct row_document *)document->format;
    struct error *err = row_write_json(out, &state->row, (struct json_style){.big_numbers = big_numbers});
    const bool is_valid = !err;
    error_free(err);
    return is_valid;
}

const struct document *row_document_set(struct row_document *state, const struct row *row, const struct row *partitions,
                                        bool has_untyped_cells)
{
    *state = (struct row_document){
        .format = {read_next_member, write_row},
        .document = {DOCUMENT_OBJECT, cell_from_text(CELL_JSON, (struct span){"", row->count}), &state->format},
        .row = *row,
        .partitions = partitions,
        .has_untyped_cells = has_untyped_cells,
    };
    return &state->document;
}
