/* Converted types: the annotations that preceded logical types, and that some readers and writers still use alone. */
#pragma once

#include "drivers/format/parquet/specification.h"

#define CONVERTED_TYPE_NONE (-1)

void converted_type_apply(int32_t converted_type, struct parquet_type *type); /* ignores an unknown one */
int32_t converted_type_find(const struct parquet_type *type);
