#include "drivers/storage/xml.h"

#include <stdlib.h>

#include "base/utf8.h"

/* Returns the position after the name in the first tag that starts with `opening` and `name`, or NULL. */
static const char *find_tag(const char *start, const char *end, const char *opening, const char *name)
{
    const size_t opening_length = strlen(opening);
    const size_t length = opening_length + strlen(name);
    for (; start < end && (start = memchr(start, '<', (size_t)(end - start))) && (size_t)(end - start) > length;
         start++) {
        if (memcmp(start, opening, opening_length) == 0 &&
            memcmp(start + opening_length, name, length - opening_length) == 0 &&
            (start[length] == '>' || start[length] == '/' || (unsigned char)start[length] <= ' '))
            return start + length;
    }
    return NULL;
}

bool xml_next_element(struct span *rest, const char *name, struct span *content)
{
    if (!rest->len)
        return false;
    const char *end = rest->data + rest->len;
    const char *start = find_tag(rest->data, end, "<", name);
    if (!start || !(start = memchr(start, '>', (size_t)(end - start))))
        return false;
    const bool is_empty = start[-1] == '/';
    start++;
    const char *after = is_empty ? start : find_tag(start, end, "</", name);
    if (!after)
        return false;
    *content = (struct span){start, is_empty ? 0 : (size_t)(after - start) - strlen("</") - strlen(name)};
    *rest = (struct span){after, (size_t)(end - after)};
    return true;
}

/* `name` is the NUL-terminated text between & and ;. Returns 0 if it is invalid. */
static uint32_t decode_entity(const char *name)
{
    static const char *const entities[] = {"&amp", "<lt", ">gt", "\"quot", "'apos"};
    for (size_t i = 0; i < COUNT(entities); i++) {
        if (strcmp(name, entities[i] + 1) == 0)
            return (uint32_t)entities[i][0];
    }
    if (name[0] != '#')
        return 0;
    char *end = NULL;
    unsigned long code_point = name[1] == 'x' ? strtoul(name + 2, &end, 16) : strtoul(name + 1, &end, 10);
    return *end || code_point > UTF8_CODE_POINT_MAX ? 0 : (uint32_t)code_point;
}

const char *xml_get_text(struct pool *pool, struct span xml, const char *name)
{
    struct span content;
    if (!xml_next_element(&xml, name, &content) || memchr(content.data, '\0', content.len))
        return NULL;
    char *copy = pool_copy(pool, content.data, content.len);
    if (!strchr(copy, '&'))
        return copy;
    struct buf text = {0};
    for (char *next = copy; *next; next++) {
        if (*next != '&') {
            buf_append_char(&text, *next);
            continue;
        }
        char *entity = next + 1;
        if ((next = strchr(entity, ';')))
            *next = '\0';
        uint32_t code_point = next ? decode_entity(entity) : 0;
        if (!code_point) {
            buf_free(&text);
            return NULL;
        }
        utf8_append_code_point(&text, code_point);
    }
    return buf_move_to_pool(pool, &text);
}
