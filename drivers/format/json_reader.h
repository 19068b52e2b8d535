/* The reading functions of format_json_array and format_ndjson. Each JSON object is a row of a dynamic schema. */
#pragma once

#include "drivers/format/format.h"

/* Reads one array of objects, or objects that are separated by white space. */
struct error *json_open_value_reader(const struct format_reader_settings *settings, struct storage_reader *input,
                                     struct format_reader **out, struct schema *schema);
/* Reads one object from each line that is not blank. */
struct error *json_open_lines_reader(const struct format_reader_settings *settings, struct storage_reader *input,
                                     struct format_reader **out, struct schema *schema);
struct error *json_read_row(struct format_reader *handle, const struct row **row);
void json_close_reader(struct format_reader *handle);
