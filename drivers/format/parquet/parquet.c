#include "drivers/format/parquet/reader.h"
#include "drivers/format/parquet/writer.h"

const struct format format_parquet = {
    .name = "parquet",
    .has_own_compression = true,
    .open_writer = parquet_open_writer,
    .encode_row = parquet_encode_row,
    .begin_file = parquet_begin_file,
    .write_record = parquet_write_record,
    .end_file = parquet_end_file,
    .close_writer = parquet_close_writer,
    .open_reader = parquet_open_reader,
    .read_row = parquet_read_row,
    .get_row_count = parquet_get_row_count,
    .close_reader = parquet_close_reader,
};
