#include "base/key_text.h"

#include "base/json.h"
#include "base/text.h"

void key_encode_text(struct buf *out, struct span text)
{
    const struct cell cell = cell_from_text(CELL_TEXT, text);
    error_free(key_encode(out, &(struct row){NULL, &cell, 1}, &(struct column_ref){"key", 0, TYPE_TEXT}, 1));
}

static bool is_json_number(struct span text)
{
    return text.len && (text.data[0] == '-' || (text.data[0] >= '0' && text.data[0] <= '9')) && json_is_valid(text);
}

static struct cell parse_time(struct span text, enum cell_kind kind)
{
    struct cell cell = {.kind = kind};
    return timestamp_parse(text, &cell.time) == TIMESTAMP_INVALID ? cell_from_text(CELL_TEXT, text) : cell;
}

/* Returns a null cell if `text` is not a value of `type`. */
static struct cell parse_part(struct span text, enum type type)
{
    struct cell cell = {.kind = CELL_INT};
    bool is_true = span_equal(text, span_from_string("true"));
    switch (type) {
    case TYPE_BOOL:
        cell = (struct cell){.kind = CELL_BOOL, .integer = is_true};
        return is_true || span_equal(text, span_from_string("false")) ? cell : (struct cell){0};
    case TYPE_INT:
    case TYPE_BIGINT:
        return text_to_int(text, &cell.integer) ? cell : (struct cell){0};
    case TYPE_DECIMAL:
        return is_json_number(text) ? cell_from_text(CELL_DECIMAL, text) : (struct cell){0};
    case TYPE_DATE:
        return parse_time(text, CELL_DATE);
    case TYPE_TIMESTAMP:
        return parse_time(text, CELL_TIMESTAMP);
    case TYPE_INSTANT:
        return parse_time(text, CELL_INSTANT);
    default:
        return cell_from_text(CELL_TEXT, text);
    }
}

static struct error *append_key(struct buf *keys, size_t *key_count, const struct cell *cells,
                                const struct column_ref *columns, size_t count)
{
    struct column_ref refs[KEY_PARTS_MAX];
    for (size_t i = 0; i < count; i++) {
        refs[i] = (struct column_ref){columns[i].name, (int)i, columns[i].type};
        if (cells[i].kind == CELL_NULL)
            return error_new(ERROR_USAGE, RETRY_NEVER, "write the key as `spillway rejects` prints it",
                             "the value of --key for column \"%s\" is not of type %s", columns[i].name,
                             type_get_name(columns[i].type));
    }
    struct buf key = {0};
    struct error *err = key_encode(&key, &(struct row){NULL, cells, count}, refs, count);
    if (!err) {
        pack_span(keys, buf_get_span(&key));
        ++*key_count;
    }
    buf_free(&key);
    return err;
}

static struct cell parse_json_part(yyjson_val *value, enum type type)
{
    if (yyjson_is_bool(value))
        return (struct cell){.kind = CELL_BOOL, .integer = yyjson_is_true(value)};
    if (!yyjson_is_raw(value) && !yyjson_is_str(value))
        return (struct cell){0};
    return parse_part(json_get_span(value), type == TYPE_ANY && yyjson_is_raw(value) ? TYPE_DECIMAL : type);
}

static struct error *parse_composite_key(struct buf *keys, size_t *key_count, struct span text,
                                         const struct column_ref *columns, size_t count)
{
    yyjson_doc *document = json_parse(text);
    yyjson_val *parts = yyjson_doc_get_root(document);
    struct cell cells[KEY_PARTS_MAX];
    struct error *err = NULL;
    if (yyjson_arr_size(parts) != count)
        err = error_new(ERROR_USAGE, RETRY_NEVER, "write it as a JSON array, as in --key '[\"eu\", 42]'",
                        "primaryKey has %zu columns, and --key is not an array of %zu values", count, count);
    for (size_t i = 0; !err && i < count; i++)
        cells[i] = parse_json_part(yyjson_arr_get(parts, i), columns[i].type);
    if (!err)
        err = append_key(keys, key_count, cells, columns, count);
    yyjson_doc_free(document);
    return err;
}

struct error *key_parse_text(struct buf *keys, size_t *key_count, const char *text, const struct column_ref *columns,
                             size_t count)
{
    const struct span span = span_from_string(text);
    if (count > 1)
        return parse_composite_key(keys, key_count, span, columns, count);
    struct error *err = NULL;
    struct cell cell = parse_part(span, TYPE_DECIMAL);
    if (columns->type == TYPE_ANY && cell.kind != CELL_NULL)
        err = append_key(keys, key_count, &cell, columns, 1);
    cell = parse_part(span, columns->type);
    return err ? err : append_key(keys, key_count, &cell, columns, 1);
}
