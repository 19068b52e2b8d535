/* The cursor: where an incremental read starts, and the bound that it leaves for the next one. */
#pragma once

#include "runner/ledger/meta.h"
#include "runner/sync/row_reader.h"

struct cursor {
    const struct column_ref *column;
    enum cell_kind kind; /* of its values; CELL_NULL until one has been seen, if the column has no type */
    int64_t lookback_ms;
    struct cursor_value start;
    struct cursor_value highest; /* of the values in this read that are not past the source's clock */
};

struct error *cursor_init(struct cursor *cursor, const struct row_reader *reader);

/* Where an incremental read starts; no value if `meta` has no bound to rely on yet. */
struct cursor_value cursor_get_lower_bound(const struct cursor *cursor, const struct meta *meta);

/* Sets `*value` to the row's cursor and updates `highest`. A null, an infinity or a zero date gives no value. */
struct error *cursor_observe(struct cursor *cursor, const struct scan_info *info, const struct row *row,
                             struct cursor_value *value);

/* Saves the bound of a read that began at `read_ms`, once each of its rows has an outcome. */
void cursor_save_bound(const struct cursor *cursor, const struct scan_info *info, bool is_full_scan, int64_t read_ms,
                       struct meta *meta);
