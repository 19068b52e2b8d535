/* What a reader's columns share: the file, cached ranges of it, and the first error. A function that returns false has
 * set `error`. */
#pragma once

#include "drivers/format/parquet/compression.h"
#include "drivers/format/parquet/page_memory.h"
#include "drivers/storage/storage.h"

/* A cached range of the file. A zeroed one is empty. */
struct file_window {
    struct buf bytes;
    int64_t offset;
};

struct parquet_input {
    struct storage_reader *file;
    struct error *error;
    struct file_window tail;      /* ends with the footer */
    struct file_window row_group; /* a row group that is small enough for one request */
    size_t read_ahead_bytes;      /* for each column */
    size_t page_limit;
    struct page_memory memory;
    struct page_buffer large_read; /* a range that exceeds `read_ahead_bytes` */
    struct page_compressor compressor;
};

/* Makes `window` hold exactly this range, and reuses the part that it already has. */
bool input_fill_window(struct parquet_input *input, struct file_window *window, int64_t offset, size_t length);

/* Whether the tail or the row group has this range. */
bool input_has_cached(const struct parquet_input *input, int64_t offset, size_t length);

/* Sets `*bytes` to a range that ends at or before `end`, and reads ahead into `window` up to there. It is valid until
 * the next read. */
bool input_read_range(struct parquet_input *input, struct file_window *window, int64_t offset, size_t length,
                      int64_t end, struct span *bytes);

bool input_reserve_buffer(struct parquet_input *input, struct page_buffer *buffer, size_t size);

/* Each keeps the first error, and returns false. The message continues one that names the file. */
bool input_report_corrupt(struct parquet_input *input, const char *format, ...) PRINTF(2, 3);
bool input_report_unsupported(struct parquet_input *input, const char *hint, const char *format, ...) PRINTF(3, 4);
bool input_report_limit(struct parquet_input *input, const char *hint, const char *format, ...) PRINTF(3, 4);

void input_close(struct parquet_input *input);
