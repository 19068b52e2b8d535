/* Detects the line ending and the delimiter of a CSV file from its first lines. */
#pragma once

#include "drivers/format/text_input.h"

struct csv_dialect {
    char delimiter;
    char line_end;    /* '\n', with an optional '\r' before it; or '\r' */
    bool has_padding; /* a space follows each delimiter of the header, and so belongs to the delimiter */
};

/* Keeps a nonzero `dialect->delimiter`. Consumes blank lines and Excel's `sep=` line before the header. */
struct error *csv_detect_dialect(struct text_input *input, struct csv_dialect *dialect);
