/* The writing functions of format_json_array (one array) and format_ndjson. A record is the row's JSON object. */
#pragma once

#include "drivers/format/format.h"

struct error *json_open_array_writer(const struct format_writer_settings *settings, struct format_writer **out);
struct error *json_open_lines_writer(const struct format_writer_settings *settings, struct format_writer **out);
struct error *json_encode_row(struct format_writer *handle, const struct row *row, struct buf *out);
struct error *json_begin_file(struct format_writer *handle, struct format_output *output);
struct error *json_write_record(struct format_writer *handle, struct span record, struct span op);
struct error *json_end_file(struct format_writer *handle);
void json_close_writer(struct format_writer *handle);
