#include "drivers/format/csv_dialect.h"

#define SAMPLE_BYTES (64 << 10)
#define SEP_PREFIX "sep="

static const char delimiters[] = {',', ';', '\t', '|'};
static const char *const delimiter_names[] = {"commas", "semicolons", "tabs", "vertical bars"};

struct line_profile {
    size_t length;                    /* without its line ending */
    size_t counts[COUNT(delimiters)]; /* outside quotes */
    size_t best_index;                /* of the highest count */
};

static struct line_profile profile_line(struct span text)
{
    struct line_profile profile = {0};
    for (bool is_quoted = false; profile.length < text.len; profile.length++) {
        char byte = text.data[profile.length];
        is_quoted ^= byte == '"';
        if (!is_quoted && (byte == '\r' || byte == '\n'))
            break;
        const char *delimiter = is_quoted ? NULL : memchr(delimiters, byte, sizeof(delimiters));
        if (delimiter && ++profile.counts[delimiter - delimiters] > profile.counts[profile.best_index])
            profile.best_index = (size_t)(delimiter - delimiters);
    }
    return profile;
}

/* Extends the window to SAMPLE_BYTES past the first line, or as far as limits.row allows. */
static struct error *read_first_line(struct text_input *input, struct line_profile *line)
{
    struct error *err = text_input_skip(input, "\r\n", '\n');
    while (!err) {
        *line = profile_line(input->window);
        size_t following_size = input->window.len - line->length;
        bool is_at_limit = following_size >= 2 && (int64_t)input->window.len > input->row_limit;
        if (input->is_at_end || following_size >= SAMPLE_BYTES || is_at_limit)
            break;
        err = text_input_extend(input);
    }
    return err;
}

static struct error *choose_delimiter(const struct text_input *input, const struct line_profile *header,
                                      char *delimiter)
{
    const size_t best = header->best_index;
    *delimiter = delimiters[best];
    for (size_t i = 0; header->counts[best] && i < COUNT(delimiters); i++) {
        if (i != best && header->counts[i] == header->counts[best])
            return text_input_new_error(input, "set source.delimiter",
                                        "the delimiter is ambiguous: the header has as many %s as %s",
                                        delimiter_names[best], delimiter_names[i]);
    }
    if (header->counts[best])
        return NULL;
    /* Without this, a title would make a file with semicolons parse as one column. */
    struct span rest = {input->window.data + header->length, input->window.len - header->length};
    while (rest.len && (*rest.data == '\r' || *rest.data == '\n'))
        rest = (struct span){rest.data + 1, rest.len - 1};
    const struct line_profile next = profile_line(rest);
    if (!next.counts[next.best_index])
        return NULL;
    return text_input_new_error(
        input, "remove any title above the header; if the file has only one column, set source.delimiter",
        "the header has no delimiter, but the next line has %s", delimiter_names[next.best_index]);
}

static bool is_padded(struct span header, char delimiter)
{
    bool has_delimiter = false;
    bool is_quoted = false;
    for (size_t i = 0; i + 1 < header.len; i++) {
        is_quoted ^= header.data[i] == '"';
        if (is_quoted || header.data[i] != delimiter)
            continue;
        if (header.data[i + 1] != ' ')
            return false;
        has_delimiter = true;
    }
    return has_delimiter && delimiter != ' ';
}

struct error *csv_detect_dialect(struct text_input *input, struct csv_dialect *dialect)
{
    const size_t prefix_length = strlen(SEP_PREFIX);
    struct line_profile line;
    struct error *err = read_first_line(input, &line);
    if (!err && line.length == prefix_length + 1 && memcmp(input->window.data, SEP_PREFIX, prefix_length) == 0) {
        if (!dialect->delimiter)
            dialect->delimiter = input->window.data[prefix_length];
        text_input_advance(input, line.length);
        err = read_first_line(input, &line);
    }
    if (err)
        return err;
    const char *ending = input->window.data + line.length;
    const size_t remaining = input->window.len - line.length;
    dialect->line_end = remaining && ending[0] == '\r' && (remaining == 1 || ending[1] != '\n') ? '\r' : '\n';
    err = dialect->delimiter ? NULL : choose_delimiter(input, &line, &dialect->delimiter);
    dialect->has_padding = is_padded((struct span){input->window.data, line.length}, dialect->delimiter);
    return err;
}
