/* Reassembles a list, a map or a struct from the entries of its leaf columns, as JSON. */
#pragma once

#include "drivers/format/parquet/column_reader.h"
#include "drivers/format/parquet/schema.h"

struct assembler {
    struct parquet_input *input;
    struct column_reader **leaves; /* by leaf index */
    bool big_numbers;
    size_t row_limit;
    struct buf json; /* the row's nested values */
    struct buf key;
};

/* Consumes one row of the top-level `node`, and appends it to `json`. It appends nothing for a null. */
bool assembler_read_value(struct assembler *assembler, const struct schema_node *node);

bool assembler_report_row_limit(struct assembler *assembler);
