/* Whether a value in a document fits a declared type exactly, and the cell that it then becomes. */
#pragma once

#include "base/document.h"

struct declared_type {
    enum type type;
    bool list; /* an array of them */
};

/* The caller sets `big_numbers` and zeroes the other fields. */
struct converter {
    bool big_numbers;
    struct row_arena arena; /* holds the text of the cells */
    struct buf list;
};

/* False, leaving `*cell` null, if the value would have to be rounded or guessed at. */
bool converter_apply(struct converter *converter, const struct document *value, struct declared_type declared,
                     struct cell *cell);
void converter_free(struct converter *converter);
