/* Documents in each form, through `project` and `nestedObjects`. */
#include "base/document.h"

#include "base/json.h"
#include "drivers/format/csv_document.h"
#include "drivers/source/kafka/position.h"
#include "drivers/source/mongodb/values.h"
#include "runner/transform/flatten.h"
#include "runner/transform/projector.h"
#include "tests/fuzz/targets/fuzz.h"

static const struct projection *every_type(void)
{
    static const char yaml[] =
        "{from: d, columns: [{name: s, type: string}, {name: b, type: bool}, {name: i, type: int},"
        " {name: l, type: bigint}, {name: n, type: decimal}, {name: f, type: float}, {name: d, type: date},"
        " {name: t, type: timestamp}, {name: j, type: json}, {name: a, type: 'decimal[]'},"
        " {name: p, type: string, path: o.x.0}, {name: q, type: 'timestamp[]', path: o.y}]}";
    static struct pool pool;
    static const struct projection *projection;
    struct diagnostics diagnostics = {0};
    if (!projection)
        projection =
            projection_read(&(struct options_reader){.pool = &pool, .diagnostics = &diagnostics, .directory = "."},
                            fuzz_yaml(&pool, span_from_string(yaml), &diagnostics), NULL, 16 << 20);
    must(!diagnostics.count);
    return projection;
}

static void check_unnested(const struct row *row)
{
    for (enum nesting nesting = NESTING_FLATTEN; nesting <= NESTING_STRINGIFY; nesting++) {
        struct schema schema;
        struct row out;
        struct flattener *flattener =
            flattener_new(nesting, &(struct schema){row->columns, row->count, false}, &schema);
        if (fuzz_ok(flattener_apply(flattener, row, &out)))
            fuzz_check_row(&out);
        flattener_free(flattener);
    }
}

void fuzz_check_document(const struct document *document)
{
    struct pool pool = {0};
    struct row_arena arena = {0};
    const struct column column = column_new(&pool, "d", TYPE_JSON);
    struct cell cell = {0};
    const struct source_row in = {.row = {&column, &cell, 1}, .document = document};
    struct projector *projector = NULL;
    struct schema schema;
    struct row out;
    enum projection_outcome fit;
    must(fuzz_ok(projector_new(every_type(), &(struct schema){&column, 1, false}, true, &projector, &schema)));
    if (fuzz_ok(projector_apply(projector, &in, &out, &fit)))
        fuzz_check_row(&out);
    if (document->kind != DOCUMENT_UNPARSABLE && document_to_cell(document, true, &arena, &cell)) {
        fuzz_check_row(&in.row);
        check_unnested(&in.row);
    }
    projector_free(projector);
    row_arena_free(&arena);
    pool_free(&pool);
}

void fuzz_document(struct span input)
{
    struct row_arena arena = {0};
    const struct document document = document_parse(input, &arena);
    must(document.kind != DOCUMENT_UNPARSABLE || !json_is_valid(input));
    fuzz_check_document(&document);
    row_arena_free(&arena);
}

void fuzz_bson(struct span input)
{
    struct row_arena arena = {0};
    struct unpack in = unpack_from_span(input);
    struct element element;
    if (element_next(&in, &element)) {
        const struct document document = element_value(&element, &arena);
        fuzz_check_document(&document);
    }
    row_arena_free(&arena);
}

/* A CSV message, and a stored position. */
void fuzz_kafka(struct span input)
{
    const struct csv_document_format form = csv_create_document_format(',');
    const struct document document = csv_parse_document(&form, input);
    fuzz_check_document(&document);

    struct buf merged = {0};
    buf_append_span(&merged, fuzz_line(&input));
    position_merge(&merged, input);
    buf_free(&merged);
}
