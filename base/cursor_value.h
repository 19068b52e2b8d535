/* A value of a cursor column, as the ledger stores and compares it. */
#pragma once

#include "base/value.h"

struct cursor_value {
    enum cell_kind kind; /* BIGINT, DATE, TIMESTAMP or INSTANT; CELL_NULL for no value */
    struct timestamp at; /* an integer is stored in `at.seconds` */
};

static inline struct cell cursor_value_to_cell(struct cursor_value value)
{
    if (value.kind == CELL_BIGINT)
        return (struct cell){.kind = CELL_BIGINT, .integer = value.at.seconds};
    return (struct cell){.kind = value.kind, .time = value.at};
}

/* Parses an integer or an ISO 8601 time. Any other `text` gives no value. */
struct cursor_value cursor_value_parse(struct span text);

/* False unless both have a value. */
static inline bool cursor_value_is_below(struct cursor_value value, struct cursor_value limit)
{
    return value.kind && limit.kind && timestamp_compare(value.at, limit.at) < 0;
}

/* If only one has a value, returns that one. */
static inline struct cursor_value cursor_value_max(struct cursor_value a, struct cursor_value b)
{
    return !a.kind || cursor_value_is_below(a, b) ? b : a;
}
