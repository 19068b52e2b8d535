/* A sliding window over a text file, decompressed and converted to UTF-8. */
#pragma once

#include "drivers/format/format.h"
#include "drivers/format/input_stream.h"

#define TEXT_ENCODING_HINT "set source.encoding to the file's encoding, such as windows-1252 or utf-16le"

struct text_input {
    const char *name;
    struct span window;  /* text that is read but not consumed; the caller consumes it with text_input_advance */
    bool is_at_end;      /* `window` reaches the end of the file */
    int64_t line_number; /* of the start of `window`, from 1; the caller maintains it */

    int64_t row_limit;
    enum text_encoding encoding;
    struct input_stream stream;
    struct buf text;
    struct buf unconverted;
};

/* Reads the first block, and refuses a file that is not text. Call text_input_close after a failure too. */
struct error *text_input_open(struct text_input *input, const struct format_reader_settings *settings,
                              struct storage_reader *reader);

/* Extends `window`, which may move, or sets `is_at_end`. The caller needs that for a record that fills all of `window`,
 * so it is an error if `window` exceeds limits.row. */
struct error *text_input_extend(struct text_input *input);

static inline void text_input_advance(struct text_input *input, size_t length)
{
    input->window = (struct span){input->window.data + length, input->window.len - length};
}

/* Consumes leading white space that is in `characters`, and adds each `line_end` to `line_number`. */
struct error *text_input_skip(struct text_input *input, const char *characters, char line_end);

/* An ERROR_SOURCE that starts with the file's name and `line_number`. */
struct error *text_input_new_error(const struct text_input *input, const char *hint, const char *format, ...)
    PRINTF(3, 4) NEVER_NULL;
void text_input_close(struct text_input *input);
