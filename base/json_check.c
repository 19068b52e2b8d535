#include "base/json_check.h"

/* Texts up to this size are checked in a reused buffer. yyjson's worst case is 13 times the text. */
#define REUSED_CHECK_MAX (64 << 10)
/* A larger text is checked token by token, so that memory does not grow with its number of values. */
#define TREE_CHECK_MAX (1 << 20)

static bool is_json_by_tree(struct span text, yyjson_read_flag flags, struct buf *scratch)
{
    size_t size = yyjson_read_max_memory_usage(MIN(text.len, REUSED_CHECK_MAX), flags);
    yyjson_alc allocator;
    bool reused = text.len <= REUSED_CHECK_MAX && yyjson_alc_pool_init(&allocator, buf_reserve(scratch, size), size);
    yyjson_doc *doc = yyjson_read_opts((char *)text.data, text.len, flags | YYJSON_READ_NUMBER_AS_RAW,
                                       reused ? &allocator : NULL, NULL);
    bool valid = doc != NULL;
    yyjson_doc_free(doc);
    return valid;
}

static const char *skip_json_space(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* Returns the end of the string, number or literal at `at` and of the space after it, or NULL if it is invalid. */
static const char *check_scalar(const char *at, const char *end, yyjson_read_flag flags, struct buf *scratch)
{
    if (at == end || *at == '{' || *at == '[')
        return NULL;
    bool is_escaped = false;
    const char *after = *at == '"' ? json_skip_string(at, end, &is_escaped) : json_skip_word(at, end);
    return is_json_by_tree((struct span){at, (size_t)(after - at)}, flags, scratch) ? skip_json_space(after, end)
                                                                                    : NULL;
}

/* Returns the start of the value of the member at `at`, in a container that `closer` ends; NULL if it is invalid. */
static const char *check_member_name(const char *at, const char *end, char closer, struct buf *scratch)
{
    if (closer != '}')
        return at;
    at = at < end && *at == '"' ? check_scalar(at, end, 0, scratch) : NULL;
    return at && at < end && *at == ':' ? skip_json_space(at + 1, end) : NULL;
}

static bool is_json_by_tokens(struct span text, yyjson_read_flag flags, struct buf *scratch)
{
    const char *end = text.data + text.len;
    const char *at = skip_json_space(text.data, end);
    struct buf closers = {0}; /* of the open containers */
    do {
        bool is_container = at < end && (*at == '{' || *at == '[');
        if (is_container)
            buf_append_char(&closers, *at == '{' ? '}' : ']');
        at = is_container ? skip_json_space(at + 1, end) : check_scalar(at, end, flags, scratch);
        bool needs_comma = !is_container;
        for (; at && at < end && closers.len && *at == closers.data[closers.len - 1]; closers.len--) {
            at = skip_json_space(at + 1, end);
            needs_comma = true;
        }
        if (at && closers.len && needs_comma)
            at = at < end && *at == ',' ? skip_json_space(at + 1, end) : NULL;
        if (at && closers.len)
            at = check_member_name(at, end, closers.data[closers.len - 1], scratch);
    } while (at && closers.len);
    buf_free(&closers);
    return at == end;
}

bool json_check(struct span text, yyjson_read_flag flags, struct buf *scratch)
{
    return (text.len > TREE_CHECK_MAX ? is_json_by_tokens : is_json_by_tree)(text, flags, scratch);
}
