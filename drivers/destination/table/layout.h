/* The tables that a model loads and their fields: the target, and a child table for each array in childTables. */
#pragma once

#include "base/column_registry.h"
#include "base/key.h"
#include "drivers/destination/table/config.h"
#include "drivers/destination/table/field.h"

struct field_list {
    struct field **items;
    size_t count;
};

struct table {
    struct table_name name;
    struct table *parent;
    const char *array; /* the field of `parent` that holds this table's rows */
    struct column_registry names;
    struct field_list fields; /* indexed as in `names` */
    struct field_list key;
    struct field *by_role[ROLE_COUNT];

    /* Set when the table is described. */
    struct stored_column *columns;
    size_t column_count; /* 0 if the table does not exist */
    bool needs_insert;   /* a bulk load cannot write to it, as with row-level security */
    bool may_skip_rows;  /* a policy or a trigger can make a statement skip rows without an error */
    bool may_hide_rows;  /* a policy can hide rows from this account */
    bool is_new;         /* this load creates it */
};

struct layout {
    struct pool pool;
    struct table **tables; /* the target first, and each child after its parent */
    size_t count;
    struct field **static_fields; /* the field of each source column; NULL for a dynamic schema */
    struct field_list group;      /* mergeKey */
};

/* Call layout_free after a failure too. */
struct error *layout_init(struct layout *layout, const struct table_config *config,
                          const struct destination_settings *settings);
void layout_free(struct layout *layout);

/* Whether the target can be created: a dynamic schema has no columns until a row has a value. */
bool layout_has_columns(const struct layout *layout);

/* Finds the field `name` of `table`, or adds it as an optional field. */
struct error *layout_get_field(struct layout *layout, struct table *table, struct span name, struct field **field);

/* Sets `stored` of each field of `table` to the column with its name: the exact name, or else any letter case. */
void table_bind_fields(struct table *table);
bool table_is_column_bound(const struct table *table, const struct stored_column *column);

/* The fields that satisfy `predicate`, with the data fields first. The list is allocated from `pool`, and has capacity
 * for one more field. */
struct field_list field_list_filter(struct pool *pool, struct field_list fields,
                                    bool (*predicate)(const struct field *field));
struct field_list table_get_stored_fields(struct pool *pool, const struct table *table);
