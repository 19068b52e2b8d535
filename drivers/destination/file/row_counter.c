#include "drivers/destination/file/row_counter.h"

#define ROW_BYTES_MAX (16 << 20)
#define SAMPLE_READ_BYTES (256 << 10)

struct error *file_count_rows(const struct file_config *config, struct storage *storage,
                              const struct storage_object *object, int64_t limit, int64_t *row_count)
{
    const struct format *format = config->type.format;
    /* No column is needed, and an empty list would select all of them. */
    const struct format_reader_settings settings = {.columns = (const char *const[]){""},
                                                    .column_count = 1,
                                                    .row_limit = ROW_BYTES_MAX,
                                                    .delimiter = config->type.delimiter};
    struct storage_reader *input = NULL;
    struct format_reader *reader = NULL;
    struct schema schema;
    *row_count = 0;
    struct error *err = storage->driver->open_reader(storage, object, &input);
    if (err)
        goto out;
    if (limit < INT64_MAX)
        input->preferred_read_size = MIN(input->preferred_read_size, SAMPLE_READ_BYTES);
    if (!(err = format->open_reader(&settings, input, &reader, &schema)) && format->get_row_count) {
        *row_count = format->get_row_count(reader);
    } else {
        *row_count = !err && format == &format_csv && !config->has_header; /* the reader took this row for a header */
        for (const struct row *row = NULL;
             !err && *row_count < limit && !(err = format->read_row(reader, &row)) && row;)
            ++*row_count;
    }
    format->close_reader(reader);
    input->close(input);
out:
    /* A file that is damaged or unreadable can still be replaced. */
    if (err && err->retry == RETRY_LATER)
        return err;
    error_free(err);
    return NULL;
}
