/* The writing functions of format_csv (RFC 4180). Null is an empty field, and the empty string is "". */
#pragma once

#include "drivers/format/format.h"

struct error *csv_open_writer(const struct format_writer_settings *settings, struct format_writer **out);
struct error *csv_encode_row(struct format_writer *handle, const struct row *row, struct buf *out);
struct error *csv_begin_file(struct format_writer *handle, struct format_output *output);
struct error *csv_write_record(struct format_writer *handle, struct span record, struct span op);
uint64_t csv_get_guarded_count(const struct format_writer *handle);
void csv_close_writer(struct format_writer *handle);
