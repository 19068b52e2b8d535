#include "base/buf.h"

#include <stdlib.h>

#include "base/digits.h"

void buf_grow(struct buf *buf, size_t extra_bytes)
{
    buf->cap = MAX(buf->len + extra_bytes, buf->cap + buf->cap / 2 + 64);
    buf->data = mem_resize(buf->data, buf->cap);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = mem_vprintf(format, values);
    va_end(values);
    buf_append_text(buf, text);
    free(text);
}

void buf_append_digits(struct buf *buf, uint64_t value, size_t width)
{
    buf_set_end(buf, digits_put(buf_reserve(buf, DIGITS_MAX + width), value, width));
}

void buf_append_int(struct buf *buf, int64_t value)
{
    if (value < 0)
        buf_append_char(buf, '-');
    buf_append_digits(buf, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void buf_drop_prefix(struct buf *buf, size_t len)
{
    if (len && len < buf->len)
        memmove(buf->data, buf->data + len, buf->len - len);
    buf->len -= len;
}

const char *buf_get_string(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return buf->data;
}

char *buf_detach(struct buf *buf)
{
    (void)buf_get_string(buf);
    char *text = buf->data;
    *buf = (struct buf){0};
    return text;
}

char *buf_move_to_pool(struct pool *pool, struct buf *buf)
{
    char *copy = pool_copy(pool, buf_get_string(buf), buf->len);
    buf_free(buf);
    return copy;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
