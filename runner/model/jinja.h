/* The subset of dbt's Jinja that a query may contain: ref() and source(). */
#pragma once

#include "runner/model/dbt_manifest.h"

/* Returns the next Jinja tag in `sql` at or after `from`, or NULL. Text in SQL comments is no tag. In quotes, only a
 * call or a statement is one, and only if `checks_literals`, because '{{1,2},{3,4}}' is an array. */
const char *jinja_find_tag(const char *sql, const char *from, bool checks_literals);

/* Returns the end of the tag that starts at `tag`. */
const char *jinja_skip_tag(const char *tag);

/* Returns false unless `tag` starts {{ ref(...) }} or {{ source(...) }} with literal arguments. */
bool jinja_parse_reference(struct pool *pool, const char *tag, struct dbt_reference *reference);
