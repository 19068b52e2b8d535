#include "drivers/format/parquet/input.h"

#include <stdlib.h>

#define LARGE_READ_STEP_BYTES (4 << 20)

static bool set_error(struct parquet_input *input, struct error *err)
{
    input->error = error_keep_first(input->error, err);
    return !err;
}

static bool report_error(struct parquet_input *input, enum error_code code, const char *hint, const char *problem,
                         const char *format, va_list values) PRINTF(5, 0);

static bool report_error(struct parquet_input *input, enum error_code code, const char *hint, const char *problem,
                         const char *format, va_list values)
{
    if (!input->error) {
        char *detail = mem_vprintf(format, values);
        input->error = error_new(code, RETRY_NEVER, hint, "%s %s: %s", input->file->name, problem, detail);
        free(detail);
    }
    return false;
}

bool input_report_corrupt(struct parquet_input *input, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    report_error(input, ERROR_SOURCE, "check that the file is Parquet and was written completely, or export it again",
                 "is damaged", format, values);
    va_end(values);
    return false;
}

bool input_report_unsupported(struct parquet_input *input, const char *hint, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    report_error(input, ERROR_SOURCE, hint, "cannot be read", format, values);
    va_end(values);
    return false;
}

bool input_report_limit(struct parquet_input *input, const char *hint, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    report_error(input, ERROR_LIMIT, hint, "exceeds a limit", format, values);
    va_end(values);
    return false;
}

static bool find_range(const struct file_window *window, int64_t offset, size_t length, struct span *bytes)
{
    if (!window->bytes.len || offset < window->offset || (size_t)(offset - window->offset) + length > window->bytes.len)
        return false;
    *bytes = (struct span){window->bytes.data + (offset - window->offset), length};
    return true;
}

bool input_has_cached(const struct parquet_input *input, int64_t offset, size_t length)
{
    struct span bytes;
    return find_range(&input->tail, offset, length, &bytes) || find_range(&input->row_group, offset, length, &bytes);
}

bool input_fill_window(struct parquet_input *input, struct file_window *window, int64_t offset, size_t length)
{
    struct span overlap;
    if (find_range(window, offset, 1, &overlap))
        buf_drop_prefix(&window->bytes, (size_t)(offset - window->offset));
    else
        window->bytes.len = 0;
    window->offset = offset;
    size_t cached = window->bytes.len = MIN(window->bytes.len, length);
    return cached == length ||
           set_error(input, input->file->read(input->file, offset + (int64_t)cached, length - cached, &window->bytes));
}

bool input_reserve_buffer(struct parquet_input *input, struct page_buffer *buffer, size_t size)
{
    int failure = page_buffer_reserve(&input->memory, buffer, size);
    return !failure || set_error(input, error_new(ERROR_SPOOL, RETRY_LATER, "give the spool directory more space",
                                                  "cannot store a page of %zu bytes from %s in %s: %s", size,
                                                  input->file->name, input->memory.directory, strerror(failure)));
}

static bool read_large_range(struct parquet_input *input, int64_t offset, size_t length, struct span *bytes)
{
    struct buf step = {0};
    bool is_read = input_reserve_buffer(input, &input->large_read, length);
    for (size_t copied = 0; is_read && copied < length; copied += step.len) {
        step.len = 0;
        is_read = set_error(input, input->file->read(input->file, offset + (int64_t)copied,
                                                     MIN(length - copied, LARGE_READ_STEP_BYTES), &step));
        if (is_read)
            span_copy(input->large_read.data + copied, buf_get_span(&step));
    }
    buf_free(&step);
    *bytes = (struct span){input->large_read.data, length};
    return is_read;
}

bool input_read_range(struct parquet_input *input, struct file_window *window, int64_t offset, size_t length,
                      int64_t end, struct span *bytes)
{
    *bytes = span_from_string("");
    if (!length || find_range(window, offset, length, bytes) || find_range(&input->row_group, offset, length, bytes) ||
        find_range(&input->tail, offset, length, bytes))
        return true;
    if (length > input->read_ahead_bytes)
        return read_large_range(input, offset, length, bytes);
    return input_fill_window(input, window, offset, MIN(input->read_ahead_bytes, (size_t)(end - offset))) &&
           find_range(window, offset, length, bytes);
}

void input_close(struct parquet_input *input)
{
    error_free(input->error);
    buf_free(&input->tail.bytes);
    buf_free(&input->row_group.bytes);
    page_buffer_free(&input->memory, &input->large_read);
    page_memory_close(&input->memory);
    page_compressor_free(&input->compressor);
}
