/* The writing half of format_parquet. */
#pragma once

#include "drivers/format/format.h"

struct error *parquet_open_writer(const struct format_writer_settings *settings, struct format_writer **writer);
struct error *parquet_encode_row(struct format_writer *writer, const struct row *row, struct buf *out);
struct error *parquet_begin_file(struct format_writer *writer, struct format_output *output);
struct error *parquet_write_record(struct format_writer *writer, struct span record, struct span op);
struct error *parquet_end_file(struct format_writer *writer);
void parquet_close_writer(struct format_writer *writer);
