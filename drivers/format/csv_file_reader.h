/* The reading functions of format_csv. The first record is the header, and every cell is text or null. */
#pragma once

#include "drivers/format/format.h"

struct error *csv_open_reader(const struct format_reader_settings *settings, struct storage_reader *input,
                              struct format_reader **out, struct schema *schema);
struct error *csv_read_row(struct format_reader *handle, const struct row **row);
void csv_close_reader(struct format_reader *handle);
