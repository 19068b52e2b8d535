#include "drivers/destination/file/path_template.h"

#include <time.h>

#include "base/text.h"

struct span path_template_find_unknown(const char *template)
{
    for (const char *start = template; (start = strchr(start, '{')); start++) {
        const char *end = strchr(start, '}');
        const struct span name = {start, end ? (size_t)(end + 1 - start) : 0};
        if (!span_equal(name, span_from_string(TIME_PLACEHOLDER)) &&
            !span_equal(name, span_from_string(DATE_PLACEHOLDER)))
            return name;
    }
    return (struct span){0};
}

static const char *replace_placeholders(struct pool *pool, const char *template, const char *date, const char *time)
{
    struct buf dated = {0};
    struct buf path = {0};
    text_replace(&dated, span_from_string(template), DATE_PLACEHOLDER, date);
    text_replace(&path, buf_get_span(&dated), TIME_PLACEHOLDER, time);
    buf_free(&dated);
    return buf_move_to_pool(pool, &path);
}

const char *path_template_expand(struct pool *pool, const char *template, int64_t time_ms, const char *time_suffix)
{
    struct tm fields;
    char date[32] = "";
    char seconds[32] = "";
    gmtime_r(&(time_t){time_ms / 1000}, &fields);
    (void)strftime(date, sizeof(date), "%Y-%m-%d", &fields);
    (void)strftime(seconds, sizeof(seconds), "%Y%m%dT%H%M%S", &fields);
    return replace_placeholders(pool, template, date,
                                pool_printf(pool, "%s%03dZ%s", seconds, (int)(time_ms % 1000), time_suffix));
}

const char *path_template_get_pattern(struct pool *pool, const char *template, const char *time_suffix)
{
    struct buf escaped = {0};
    for (; *template; template ++) {
        if (strchr("*?[\\", *template))
            buf_append_char(&escaped, '\\');
        buf_append_char(&escaped, *template);
    }
    return replace_placeholders(pool, buf_move_to_pool(pool, &escaped), "[0-9]??[0-9]-[01]?-[0-3]?",
                                pool_printf(pool, "[0-9]???????T?????????Z%s", time_suffix));
}
