#include "drivers/source/kafka/position.h"

#include <stdlib.h>

#include "base/text.h"

#define PARTITIONS_MAX (1 << 20)

static struct span take_until(struct unpack *in, char stop)
{
    const char *found = in->remaining ? memchr(in->at, stop, in->remaining) : NULL;
    struct span text = unpack_bytes(in, found ? (size_t)(found - in->at) : in->remaining);
    unpack_bytes(in, found != NULL);
    return text;
}

struct offset *position_get_offset(struct position *position, size_t partition)
{
    for (; position->count <= partition; position->count++) {
        position->offsets = mem_grow(position->offsets, position->count, sizeof(*position->offsets));
        position->offsets[position->count] = (struct offset){0};
    }
    return &position->offsets[partition];
}

void position_parse(struct position *position, struct span text)
{
    struct unpack in = unpack_from_span(text);
    position->topic = take_until(&in, ' ');
    position->cluster = take_until(&in, ' ');
    while (in.remaining) {
        int64_t partition = -1;
        struct offset offset = {OFFSET_REACHED, 0};
        text_to_int(take_until(&in, ':'), &partition);
        if (in.remaining && *in.at == '~' && unpack_byte(&in))
            offset.kind = OFFSET_ESTIMATED;
        if (text_to_int(take_until(&in, ' '), &offset.next) && partition >= 0 && partition < PARTITIONS_MAX)
            *position_get_offset(position, (size_t)partition) = offset;
    }
}

void position_write(struct buf *out, const struct position *position)
{
    buf_append_span(out, position->topic);
    buf_append_char(out, ' ');
    buf_append_span(out, position->cluster);
    for (size_t i = 0; i < position->count; i++) {
        const struct offset *offset = &position->offsets[i];
        if (offset->kind != OFFSET_UNKNOWN)
            buf_printf(out, " %zu:%s%lld", i, offset->kind == OFFSET_ESTIMATED ? "~" : "", (long long)offset->next);
    }
}

void position_free(struct position *position)
{
    free(position->offsets);
    *position = (struct position){0};
}

/* A reached offset replaces an estimate, and an earlier estimate replaces a later one, so that no message is
 * skipped. */
static bool has_precedence(const struct offset *candidate, const struct offset *current)
{
    if (candidate->kind != current->kind)
        return candidate->kind > current->kind;
    return candidate->kind == OFFSET_REACHED ? candidate->next > current->next : candidate->next < current->next;
}

void position_merge(struct buf *into, struct span other)
{
    struct position own = {0}, other_position = {0};
    position_parse(&own, into->len ? buf_get_span(into) : other);
    position_parse(&other_position, other);
    bool is_same_topic = span_equal(own.topic, other_position.topic) && span_equal(own.cluster, other_position.cluster);
    for (size_t i = 0; is_same_topic && i < other_position.count; i++) {
        if (has_precedence(&other_position.offsets[i], position_get_offset(&own, i)))
            own.offsets[i] = other_position.offsets[i];
    }
    struct buf merged = {0};
    position_write(&merged, &own);
    buf_free(into);
    *into = merged;
    position_free(&own);
    position_free(&other_position);
}
