/* The reading half of format_parquet. */
#pragma once

#include "drivers/format/format.h"

struct error *parquet_open_reader(const struct format_reader_settings *settings, struct storage_reader *file,
                                  struct format_reader **reader, struct schema *schema);
struct error *parquet_read_row(struct format_reader *reader, const struct row **row);
int64_t parquet_get_row_count(const struct format_reader *reader);
void parquet_close_reader(struct format_reader *reader);
