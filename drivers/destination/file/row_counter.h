/* Counts the rows of an existing export, for the guard against emptying it. */
#pragma once

#include "drivers/destination/file/config.h"

/* Sets `*row_count` to a lower bound: counting stops at `limit`, and where the file cannot be parsed. */
struct error *file_count_rows(const struct file_config *config, struct storage *storage,
                              const struct storage_object *object, int64_t limit, int64_t *row_count);
