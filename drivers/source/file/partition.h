/* Columns from the `name=value` directories of a path, as Hive and Spark write them. */
#pragma once

#include "base/value.h"

/* Returns a text cell for each such directory, allocated in `pool`. A repeated name gets its last value. */
struct row partition_parse(struct pool *pool, const char *path);
