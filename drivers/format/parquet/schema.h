/* A file's schema as a tree of lists, maps, structs and leaves, with the levels that delimit each. */
#pragma once

#include "drivers/format/parquet/input.h"
#include "drivers/format/parquet/metadata_reader.h"

enum schema_node_kind { SCHEMA_LEAF, SCHEMA_STRUCT, SCHEMA_LIST, SCHEMA_MAP };

struct schema_node {
    enum schema_node_kind kind;
    const char *name;
    struct span label; /* `name` as JSON, with its colon */
    struct parquet_type type;

    /* An entry with a lower definition level is a null. For a list or a map, an entry with exactly this level is an
     * empty one. */
    uint32_t definition;
    uint32_t repetition; /* the number of lists and maps around the node */

    size_t first_leaf; /* the index of its first column chunk */
    size_t leaf_count;
    struct schema_node *children; /* a struct's fields, a list's element, or a map's key and value */
    size_t child_count;
};

/* Sets `*root` to a struct whose fields are the file's columns, allocated in `pool`. */
bool schema_read_tree(struct parquet_input *input, const struct file_metadata *metadata, struct pool *pool,
                      struct schema_node *root);
