/* Typed cells and rows, as every source returns them, and their canonical text and JSON forms. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* A column's declared type. A cell's kind may differ: `infinity` in a time column is a CELL_TEXT. */
enum type {
    TYPE_ANY, /* varies by cell: SQLite, documents */
    TYPE_BOOL,
    TYPE_INT, /* up to 32 bits, unsigned too */
    TYPE_BIGINT,
    TYPE_DECIMAL, /* and integers wider than int64_t, with scale 0 */
    TYPE_FLOAT,
    TYPE_TEXT,
    TYPE_UUID,
    TYPE_BINARY,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP, /* without zone */
    TYPE_INSTANT,
    TYPE_JSON,  /* records, maps and arrays too */
    TYPE_OTHER, /* the source's own text: enum, interval, inet */
};

enum cell_kind {
    CELL_NULL,
    CELL_BOOL,      /* integer: 0 or 1 */
    CELL_INT,       /* integer: always a JSON number */
    CELL_BIGINT,    /* integer: follows bigNumbers */
    CELL_DECIMAL,   /* text: a valid JSON number; follows bigNumbers. NaN is a CELL_TEXT. */
    CELL_DOUBLE,    /* real */
    CELL_FLOAT,     /* real: widened from 32 bits */
    CELL_TEXT,      /* text: may be invalid UTF-8, which the encoder refuses */
    CELL_BINARY,    /* text: the bytes */
    CELL_DATE,      /* time: its midnight */
    CELL_TIME,      /* time: since midnight, not negative */
    CELL_TIMESTAMP, /* time: as if in UTC */
    CELL_INSTANT,   /* time */
    CELL_JSON,      /* text: the source guarantees valid JSON in valid UTF-8; white space is allowed */
};

struct cell {
    enum cell_kind kind;
    union {
        int64_t integer;
        double real;
        struct span text;
        struct timestamp time;
    };
};

struct column {
    const char *name;
    struct span label; /* the name as JSON, with its colon */
    enum type type;
    const char *native; /* the source's own name for the type, or NULL */
    int precision;      /* a decimal's digits, and those after the point; 0 and 0 if not fixed */
    int scale;
    bool has_int_cells;           /* a TYPE_BIGINT whose cells are CELL_INT, as in a SQLite INTEGER column */
    const struct column *element; /* for a TYPE_JSON whose values are arrays of one type: that type; else NULL */
};

struct schema {
    const struct column *columns;
    size_t count;
    bool is_dynamic; /* columns vary by row (documents, flattening); `columns` lists those known in advance */
};

/* Borrowed until the next call to its producer. */
struct row {
    const struct column *columns;
    const struct cell *cells;
    size_t count;
};

/* A column that the model names. */
struct column_ref {
    const char *name; /* as the schema spells it, once found */
    int index;        /* -1: looked up by name in each row */
    enum type type;
};

struct json_style {
    bool big_numbers; /* bigNumbers: number */
    bool omit_nulls;
};

/* Copies the name into `pool` and makes its label. */
struct column column_new(struct pool *pool, const char *name, enum type type);
const char *type_get_name(enum type type);

/* Returns the index of `name`, ignoring case if there is no exact match; -1 if none matches, -2 if several do. */
int column_find(const struct column *columns, size_t count, const char *name);

/* Resolves `name`, the value of the model key `setting`. A dynamic schema accepts any name. */
struct error *schema_resolve_column(const struct schema *schema, const char *setting, const char *name,
                                    struct column_ref *reference);

const struct cell *row_find_cell(const struct row *row, const char *name); /* a null cell if the row lacks it */

static inline const struct cell *row_get_cell(const struct row *row, const struct column_ref *reference)
{
    return reference->index >= 0 ? &row->cells[reference->index] : row_find_cell(row, reference->name);
}

static inline struct cell cell_from_text(enum cell_kind kind, struct span text)
{
    return (struct cell){.kind = kind, .text = text};
}

/* Writes the JSON form of `cell` without quotes and escapes. A null cell writes nothing. */
void cell_write_text(struct buf *out, const struct cell *cell);

/* Writes `cell` as JSON. Returns false for invalid UTF-8: report that with new_invalid_utf8_error. */
bool cell_write_json(struct buf *out, const struct cell *cell, bool big_numbers);
struct error *new_invalid_utf8_error(const char *name) NEVER_NULL;

/* Write `row` as a JSON object, or as further members of the object being written. */
struct error *row_write_json(struct buf *out, const struct row *row, struct json_style style);
struct error *row_write_json_members(struct buf *out, const struct row *row, struct json_style style);
