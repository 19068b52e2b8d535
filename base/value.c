#include "base/value.h"

#include <math.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"

struct column column_new(struct pool *pool, const char *name, enum type type)
{
    struct buf label = {0};
    json_write_key(&label, name);
    struct column column = {.name = pool_copy_string(pool, name),
                            .label = {pool_copy(pool, label.data, label.len), label.len},
                            .type = type};
    buf_free(&label);
    return column;
}

const char *type_get_name(enum type type)
{
    static const char *const names[] = {
        [TYPE_ANY] = "any",         [TYPE_BOOL] = "bool",   [TYPE_INT] = "int",     [TYPE_BIGINT] = "bigint",
        [TYPE_DECIMAL] = "decimal", [TYPE_FLOAT] = "float", [TYPE_TEXT] = "text",   [TYPE_UUID] = "uuid",
        [TYPE_BINARY] = "binary",   [TYPE_DATE] = "date",   [TYPE_TIME] = "time",   [TYPE_TIMESTAMP] = "timestamp",
        [TYPE_INSTANT] = "instant", [TYPE_JSON] = "json",   [TYPE_OTHER] = "other",
    };
    return names[type];
}

int column_find(const struct column *columns, size_t count, const char *name)
{
    int found = -1;
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(columns[i].name, name) != 0)
            continue;
        if (strcmp(columns[i].name, name) == 0)
            return (int)i;
        found = found == -1 ? (int)i : -2;
    }
    return found;
}

static struct error *new_unknown_column_error(const struct schema *schema, const char *setting, const char *name)
{
    const char *nearest = NULL;
    struct buf hint = {0};
    for (size_t i = 0; i < schema->count; i++)
        text_find_nearest(name, schema->columns[i].name, &nearest);
    if (strchr(name, ','))
        buf_printf(&hint, "several columns are written as a list, [%s]; ", name);
    else if (nearest)
        buf_printf(&hint, "did you mean \"%s\"? ", nearest);
    buf_append_text(&hint, "the columns are");
    for (size_t i = 0; i < MIN(schema->count, 30); i++)
        buf_printf(&hint, "%s %s", i ? "," : "", schema->columns[i].name);
    buf_append_text(&hint, schema->count > 30 ? ", ..." : "");
    struct error *err = error_new(ERROR_MODEL, RETRY_NEVER, buf_get_string(&hint),
                                  "%s names the column \"%s\", which is not in the query's result", setting, name);
    buf_free(&hint);
    return err;
}

struct error *schema_resolve_column(const struct schema *schema, const char *setting, const char *name,
                                    struct column_ref *reference)
{
    int index = column_find(schema->columns, schema->count, name);
    *reference = (struct column_ref){.name = name, .index = -1, .type = TYPE_ANY};
    if (index == -2)
        return error_new(ERROR_MODEL, RETRY_NEVER, "spell it exactly as the query does",
                         "%s names \"%s\", and several columns differ from it only in letter case", setting, name);
    if (index >= 0)
        *reference = (struct column_ref){schema->columns[index].name, schema->is_dynamic ? -1 : index,
                                         schema->columns[index].type};
    return index >= 0 || schema->is_dynamic ? NULL : new_unknown_column_error(schema, setting, name);
}

const struct cell *row_find_cell(const struct row *row, const char *name)
{
    static const struct cell null = {.kind = CELL_NULL};
    int index = column_find(row->columns, row->count, name);
    return index >= 0 ? &row->cells[index] : &null;
}

static void write_real_text(struct buf *out, const struct cell *cell)
{
    if (isnan(cell->real))
        buf_append_text(out, "NaN");
    else if (isinf(cell->real))
        buf_append_text(out, cell->real < 0 ? "-Infinity" : "Infinity");
    else if (cell->kind == CELL_FLOAT)
        json_write_float(out, (float)cell->real);
    else
        json_write_double(out, cell->real);
}

static ALWAYS_INLINE void write_text(struct buf *out, const struct cell *cell, enum cell_kind kind)
{
    switch (kind) {
    case CELL_NULL:
        break;
    case CELL_BOOL:
        if (cell->integer)
            buf_append_text(out, "true");
        else
            buf_append_text(out, "false");
        break;
    case CELL_INT:
    case CELL_BIGINT:
        buf_append_int(out, cell->integer);
        break;
    case CELL_DOUBLE:
    case CELL_FLOAT:
        write_real_text(out, cell);
        break;
    case CELL_DECIMAL:
    case CELL_TEXT:
        buf_append_span(out, cell->text);
        break;
    case CELL_BINARY:
        text_encode_base64(out, cell->text);
        break;
    case CELL_DATE:
        timestamp_format_date(out, cell->time);
        break;
    case CELL_TIME:
        timestamp_format_time(out, cell->time);
        break;
    case CELL_TIMESTAMP:
        timestamp_format_zoneless(out, cell->time);
        break;
    case CELL_INSTANT:
        timestamp_format_instant(out, cell->time);
        break;
    case CELL_JSON:
        json_write_compact(out, cell->text);
        break;
    }
}

void cell_write_text(struct buf *out, const struct cell *cell)
{
    write_text(out, cell, cell->kind);
}

static ALWAYS_INLINE bool write_json(struct buf *out, const struct cell *cell, bool big_numbers)
{
    const enum cell_kind kind = cell->kind;
    bool quoted = true;
    switch (kind) {
    case CELL_NULL:
        buf_append_text(out, "null");
        return true;
    case CELL_TEXT:
        return json_write_string(out, cell->text);
    case CELL_BOOL:
    case CELL_INT:
    case CELL_JSON:
        quoted = false;
        break;
    case CELL_BIGINT:
    case CELL_DECIMAL:
        quoted = !big_numbers;
        break;
    case CELL_DOUBLE:
    case CELL_FLOAT:
        quoted = !isfinite(cell->real);
        break;
    default:
        break;
    }
    if (quoted)
        buf_append_char(out, '"');
    write_text(out, cell, kind);
    if (quoted)
        buf_append_char(out, '"');
    return true;
}

bool cell_write_json(struct buf *out, const struct cell *cell, bool big_numbers)
{
    return write_json(out, cell, big_numbers);
}

struct error *new_invalid_utf8_error(const char *name)
{
    return error_new(ERROR_DATA, RETRY_NEVER,
                     "correct the value, or cast the column to a binary type to send it as base64",
                     "column \"%s\" holds text that is not valid UTF-8", name);
}

struct error *row_write_json_members(struct buf *out, const struct row *row, struct json_style style)
{
    bool comma = json_needs_comma(out);
    for (size_t i = 0; i < row->count; i++) {
        const struct cell *cell = &row->cells[i];
        const struct column *column = &row->columns[i];
        if (style.omit_nulls && cell->kind == CELL_NULL)
            continue;
        const struct span label = column->label;
        char *to = buf_reserve(out, label.len + 1);
        *to = ',';
        buf_set_end(out, span_copy(to + comma, label));
        comma = true;
        if (!write_json(out, cell, style.big_numbers))
            return new_invalid_utf8_error(column->name);
    }
    return NULL;
}

struct error *row_write_json(struct buf *out, const struct row *row, struct json_style style)
{
    buf_append_char(out, '{');
    struct error *err = row_write_json_members(out, row, style);
    buf_append_char(out, '}');
    return err;
}
