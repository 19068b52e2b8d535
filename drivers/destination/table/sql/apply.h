#pragma once

#include "drivers/destination/table/sql/load.h"

/* Applies the stages of `load` to its tables, and reports the changes that it cannot apply to `stream`. */
void apply_stages(struct sql_load *load, struct change_stream *stream);
