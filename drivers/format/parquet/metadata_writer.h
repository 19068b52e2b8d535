/* Serializes the footer. */
#pragma once

#include "drivers/format/parquet/column_writer.h"

/* A zeroed footer has no row groups. */
struct footer {
    struct buf row_groups;
    size_t row_group_count;
    int64_t row_count;
};

/* The finished chunks of `columns` are stored consecutively from `offset`, each with its dictionary page first. */
void footer_add_row_group(struct footer *footer, struct column_writer *columns, size_t column_count, int64_t offset,
                          int64_t row_count);

/* Appends the footer, its length and the magic number. */
void footer_write(const struct footer *footer, const struct column_writer *columns, size_t column_count,
                  struct buf *out);
