#include "drivers/format/csv_file_reader.h"
#include "drivers/format/csv_writer.h"
#include "drivers/format/json_reader.h"
#include "drivers/format/json_writer.h"

const struct format format_csv = {
    .name = "csv",
    .has_untyped_cells = true,
    .open_writer = csv_open_writer,
    .encode_row = csv_encode_row,
    .begin_file = csv_begin_file,
    .write_record = csv_write_record,
    .get_guarded_count = csv_get_guarded_count,
    .close_writer = csv_close_writer,
    .open_reader = csv_open_reader,
    .read_row = csv_read_row,
    .close_reader = csv_close_reader,
};

const struct format format_json_array = {
    .name = "json",
    .open_writer = json_open_array_writer,
    .encode_row = json_encode_row,
    .begin_file = json_begin_file,
    .write_record = json_write_record,
    .end_file = json_end_file,
    .close_writer = json_close_writer,
    .open_reader = json_open_value_reader,
    .read_row = json_read_row,
    .close_reader = json_close_reader,
};

const struct format format_ndjson = {
    .name = "ndjson",
    .open_writer = json_open_lines_writer,
    .encode_row = json_encode_row,
    .begin_file = json_begin_file,
    .write_record = json_write_record,
    .close_writer = json_close_writer,
    .open_reader = json_open_lines_reader,
    .read_row = json_read_row,
    .close_reader = json_close_reader,
};
