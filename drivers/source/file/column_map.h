/* Turns the rows of one file into rows of the source's schema: it applies source.columns, adds the partition columns,
 * and matches the columns of later files to those of the first by name. */
#pragma once

#include "base/dynamic_row.h"
#include "base/options.h"

struct file_columns {
    const char *name; /* of the file, for messages */
    struct schema schema;
    struct row partitions;
};

/* A zeroed map is empty. */
struct column_map {
    struct pool pool;
    struct names selection; /* source.columns */
    struct schema schema;
    const char *first_file_name;

    const struct file_columns *file;
    struct column_origin *origins; /* for each column of `schema` */
    bool is_identity;
    struct cell *cells;
    struct dynamic_row builder;
};

/* Derives `schema` from the first file. */
struct error *column_map_init(struct column_map *map, struct names selection, const struct file_columns *file);

/* Call it for each file, the first included. `file` is borrowed until the next call. */
struct error *column_map_bind(struct column_map *map, const struct file_columns *file);

/* `*out` is valid as long as `in` is. */
struct error *column_map_apply(struct column_map *map, const struct row *in, struct row *out);
void column_map_free(struct column_map *map);
