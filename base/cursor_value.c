#include "base/cursor_value.h"

#include "base/text.h"

struct cursor_value cursor_value_parse(struct span text)
{
    static const enum cell_kind kinds[] = {[TIMESTAMP_INVALID] = CELL_NULL,
                                           [TIMESTAMP_DATE] = CELL_DATE,
                                           [TIMESTAMP_ZONELESS] = CELL_TIMESTAMP,
                                           [TIMESTAMP_INSTANT] = CELL_INSTANT};
    struct cursor_value value = {CELL_BIGINT, {0}};
    if (!text_to_int(text, &value.at.seconds))
        value.kind = kinds[timestamp_parse(text, &value.at)];
    return value;
}
