/* For `init`: reads a table's columns and key from the source, through a provisional model. */
#pragma once

#include "runner/commands/model_template.h"

/* A zeroed struct is ready for use. */
struct table_inspector {
    struct model model; /* its pool owns what the functions below return */
    struct row_reader reader;
};

/* Sets the `from`, `schema`, `key` and `cursor` of `template`. `key` is the declared primary key, if any. */
struct error *table_inspector_describe(struct table_inspector *inspector, struct model_template *template);

/* Runs `sql` on the source of `template`, and appends the text of each cell to `cells` with pack_span. */
struct error *table_inspector_query(struct table_inspector *inspector, const struct model_template *template,
                                    const char *sql, struct buf *cells);

void table_inspector_close(struct table_inspector *inspector);
