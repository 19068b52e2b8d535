/* Builds a row of a dynamic schema. A name that matches the previous row's at that index costs one comparison. */
#pragma once

#include "base/name_set.h"
#include "base/value.h"

#define DYNAMIC_ROW_COLUMNS_MAX 100000
#define DYNAMIC_ROW_NAME_BYTES_MAX (16 << 20)

/* A zeroed struct is empty. */
struct dynamic_row {
    struct column *columns;
    struct cell *cells;
    struct dynamic_row_name *name_ranges;
    size_t count;
    size_t named_count;    /* columns named by this row or an earlier one */
    size_t distinct_count; /* leading columns whose names are known to be distinct */
    size_t capacity;       /* of `columns`, `cells` and `name_ranges` */
    struct buf names;      /* for each column: its name, a NUL and its label */
    struct name_set seen;
};

static inline void dynamic_row_begin(struct dynamic_row *row)
{
    row->count = 0;
}

/* `name` is copied. Fails past the limits above, and for a name that is not UTF-8. */
struct error *dynamic_row_add(struct dynamic_row *row, struct span name, enum type type, const struct cell *cell);

/* Returns a duplicate column name, or NULL. `*out` is borrowed until dynamic_row_begin. */
const char *dynamic_row_end(struct dynamic_row *row, struct row *out);
void dynamic_row_free(struct dynamic_row *row);
