/* What a column's values have in common, and the Parquet type that holds all of them exactly. */
#pragma once

#include "drivers/format/parquet/cell_encoder.h"

/* Set the first three members from the column, and zero the rest. */
struct column_profile {
    enum type type;
    int precision;
    int scale;

    unsigned kinds; /* a bit for each cell kind */
    int64_t min_integer;
    int64_t max_integer;
    struct decimal_shape shape;
    bool has_nanoseconds;
    bool exceeds_nanosecond_range;
};

/* Converts `cell`, which is not null, to the declared type. Returns NULL, or what is wrong with the value. */
const char *column_profile_add(struct column_profile *profile, struct cell_encoder *encoder, struct cell *cell);

/* Replaces TYPE_ANY in `profile->type` with the type that its values need. */
struct parquet_type column_profile_select_type(struct column_profile *profile);
