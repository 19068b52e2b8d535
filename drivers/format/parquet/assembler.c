#include "drivers/format/parquet/assembler.h"

#include "base/json.h"

bool assembler_report_row_limit(struct assembler *assembler)
{
    return input_report_limit(assembler->input, "raise limits.row, or leave large columns out with source.columns",
                              "a row is larger than limits.row, %zu bytes", assembler->row_limit);
}

static bool report_mismatch(struct column_reader *leaf)
{
    return column_reader_report_corrupt(leaf, "levels that do not match its schema or the columns beside it");
}

/* A null or empty value has one entry in each of its leaves. */
static bool skip_entries(struct assembler *assembler, const struct schema_node *node, uint32_t definition,
                         uint32_t repetition)
{
    for (size_t i = 0; i < node->leaf_count; i++) {
        struct column_reader *leaf = assembler->leaves[node->first_leaf + i];
        if (!column_reader_peek_entry(leaf))
            return false;
        if (leaf->definition != definition || leaf->repetition != repetition)
            return report_mismatch(leaf);
        leaf->has_entry = false;
    }
    return true;
}

static bool write_value(struct assembler *assembler, const struct schema_node *node, uint32_t repetition);

static bool write_leaf(struct assembler *assembler, struct column_reader *leaf, uint32_t repetition)
{
    struct cell cell;
    if (leaf->repetition != repetition)
        return report_mismatch(leaf);
    if (!column_reader_read_cell(leaf, &cell))
        return false;
    if (!cell_write_json(&assembler->json, &cell, assembler->big_numbers))
        assembler->input->error = new_invalid_utf8_error(leaf->name);
    return !assembler->input->error;
}

static bool write_struct(struct assembler *assembler, const struct schema_node *node, uint32_t repetition)
{
    for (size_t i = 0; i < node->child_count; i++) {
        buf_append_char(&assembler->json, i ? ',' : '{');
        buf_append_span(&assembler->json, node->children[i].label);
        if (!write_value(assembler, &node->children[i], repetition))
            return false;
    }
    buf_append_char(&assembler->json, '}');
    return true;
}

/* A key that is not a JSON string becomes one. */
static bool write_key(struct assembler *assembler, const struct schema_node *node, uint32_t repetition)
{
    struct buf *json = &assembler->json;
    size_t start = json->len;
    if (!write_value(assembler, node, repetition))
        return false;
    if (json->data[start] != '"') {
        buf_set(&assembler->key, (struct span){json->data + start, json->len - start});
        json->len = start;
        json_write_string(json, buf_get_span(&assembler->key));
    }
    buf_append_char(json, ':');
    return true;
}

static bool write_elements(struct assembler *assembler, const struct schema_node *node, uint32_t repetition)
{
    struct column_reader *first = assembler->leaves[node->first_leaf];
    for (;; buf_append_char(&assembler->json, ',')) {
        if ((node->kind == SCHEMA_MAP && !write_key(assembler, node->children, repetition)) ||
            !write_value(assembler, &node->children[node->child_count - 1], repetition))
            return false;
        if (column_reader_is_at_end(first))
            return true;
        if (!column_reader_peek_entry(first))
            return false;
        repetition = node->repetition + 1;
        if (first->repetition != repetition)
            return true;
    }
}

/* `repetition` is the level that the value's first entry must have in each leaf. */
static bool write_value(struct assembler *assembler, const struct schema_node *node, uint32_t repetition)
{
    struct column_reader *first = assembler->leaves[node->first_leaf];
    if (assembler->json.len > assembler->row_limit)
        return assembler_report_row_limit(assembler);
    if (!column_reader_peek_entry(first))
        return false;
    if (first->definition < node->definition) {
        buf_append_text(&assembler->json, "null");
        return skip_entries(assembler, node, node->definition - 1, repetition);
    }
    if (node->kind == SCHEMA_LEAF)
        return write_leaf(assembler, first, repetition);
    if (node->kind == SCHEMA_STRUCT)
        return write_struct(assembler, node, repetition);
    buf_append_char(&assembler->json, node->kind == SCHEMA_MAP ? '{' : '[');
    bool is_read = first->definition == node->definition ? skip_entries(assembler, node, node->definition, repetition)
                                                         : write_elements(assembler, node, repetition);
    buf_append_char(&assembler->json, node->kind == SCHEMA_MAP ? '}' : ']');
    return is_read;
}

bool assembler_read_value(struct assembler *assembler, const struct schema_node *node)
{
    struct column_reader *first = assembler->leaves[node->first_leaf];
    if (!column_reader_peek_entry(first))
        return false;
    return first->definition < node->definition ? skip_entries(assembler, node, 0, 0) : write_value(assembler, node, 0);
}
