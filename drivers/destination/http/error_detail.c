#include "drivers/destination/http/error_detail.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/secret.h"

#define WORD_MIN_BYTES 3 /* shorter words occur in any batch */

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || (c & 0x80);
}

/* True if `word` is a whole word in `text`, other than in a JSON member's name. */
static bool contains_value(struct span text, struct span word)
{
    const char *end = text.len ? text.data + text.len : text.data;
    for (const char *match = text.data;
         match < end && (match = memmem(match, (size_t)(end - match), word.data, word.len)); match += word.len) {
        const char *after = match + word.len;
        if ((match > text.data && is_word_byte(match[-1])) || (after < end && is_word_byte(*after)))
            continue;
        while (after < end && (is_word_byte(*after) || *after == '_'))
            after++;
        if (end - after < 2 || after[0] != '"' || after[1] != ':')
            return true;
    }
    return false;
}

static bool is_row_value(const struct batch *batch, struct span word)
{
    const struct url_template *url = &batch->route->endpoint->url_template;
    if (word.len < WORD_MIN_BYTES)
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        if (contains_value(batch->changes[i].key, word))
            return true;
    }
    return contains_value(buf_get_span(&batch->body), word) ||
           (url->has_columns && contains_value(buf_get_span(&batch->url), word));
}

struct error *error_detail_attach(struct error *err, const struct batch *batch, struct span response)
{
    if (!response.len)
        return err;
    char *scrubbed = secret_scrub(response);
    struct buf detail = {0};
    for (const char *next = scrubbed; *next && detail.len < ERROR_DETAIL_BYTES_MAX;) {
        struct span word = {next, 0};
        while (is_word_byte(next[word.len]))
            word.len++;
        word.len = MAX(word.len, 1);
        buf_append_span(&detail, is_row_value(batch, word) ? span_from_string("***") : word);
        next += word.len;
    }
    error_set_detail(err, buf_get_span(&detail));
    buf_free(&detail);
    free(scrubbed);
    return err;
}
