#include "drivers/destination/http/json_members.h"

#include "base/hash.h"

struct span json_members_from_object(struct span json)
{
    bool is_object = json.len >= 2 && json.data[0] == '{';
    return is_object ? (struct span){json.data + 1, json.len - 2} : span_from_string("");
}

struct json_member json_members_next(struct span *members)
{
    const char *text = members->data;
    struct json_member member = {.name = {text, 0}};
    size_t end = 0;
    for (int depth = 0; end < members->len && (depth || text[end] != ','); end++) {
        char c = text[end];
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        if (c != '"')
            continue;
        size_t start = end;
        for (end++; text[end] != '"'; end++)
            end += text[end] == '\\';
        if (!member.name.len)
            member.name = (struct span){text + start, end + 1 - start};
    }
    const char *value = member.name.data + member.name.len + 1;
    member.text = (struct span){text, end};
    member.value = (struct span){value, (size_t)(text + end - value)};
    end += end < members->len;
    *members = (struct span){text + end, members->len - end};
    return member;
}

static bool has_member(struct span members, struct span name)
{
    if (!memmem(members.data, members.len, name.data, name.len))
        return false;
    while (members.len) {
        if (span_equal(json_members_next(&members).name, name))
            return true;
    }
    return false;
}

void json_members_remove_overridden(struct buf *out, size_t first, size_t later)
{
    if (first == later || later == out->len)
        return;
    struct span earlier = {out->data + first, later - first};
    struct span added = {out->data + later + 1, out->len - later - 1};
    size_t end = first;
    while (earlier.len) {
        struct json_member member = json_members_next(&earlier);
        if (has_member(added, member.name))
            continue;
        memmove(out->data + end, member.text.data, member.text.len);
        end += member.text.len;
        out->data[end++] = ',';
    }
    memmove(out->data + end, added.data, added.len);
    out->len = end + added.len;
}

uint64_t json_members_hash_names(struct span members)
{
    uint64_t hash = 0;
    while (members.len)
        hash = hash_combine(hash, json_members_next(&members).name);
    return hash;
}
