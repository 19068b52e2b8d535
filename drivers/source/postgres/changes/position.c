#include "drivers/source/postgres/changes/position.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

void pg_xid_list_parse(struct pg_xid_list *list, const char *text)
{
    pg_xid_list_free(list);
    for (char *end = NULL; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        list->items = mem_grow(list->items, list->count, sizeof(*list->items));
        list->items[list->count++] = strtoull(text, &end, 10);
    }
}

void pg_xid_list_format(struct buf *out, const struct pg_xid_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        buf_printf(out, "%s%" PRIu64, i ? "," : "", list->items[i]);
}

void pg_xid_list_remove(struct pg_xid_list *list, uint64_t xid)
{
    for (size_t i = list->count; i--;) {
        if (list->items[i] == xid)
            list->items[i] = list->items[--list->count];
    }
}

void pg_xid_list_free(struct pg_xid_list *list)
{
    free(list->items);
    *list = (struct pg_xid_list){0};
}

/* Reads a decimal number and its closing colon. Sets `*text` to NULL if there is none. */
static uint64_t parse_field(const char **text)
{
    char *end = NULL;
    uint64_t value = *text ? strtoull(*text, &end, 10) : 0;
    *text = end && end != *text && *end == ':' ? end + 1 : NULL;
    return value;
}

void pg_snapshot_parse(struct pg_snapshot *snapshot, const char *text)
{
    parse_field(&text);
    snapshot->xmax = parse_field(&text);
    pg_xid_list_parse(&snapshot->in_progress, text ? text : "");
}

uint64_t pg_snapshot_add_epoch(const struct pg_snapshot *snapshot, uint32_t xid)
{
    return snapshot->xmax + (uint64_t)(int64_t)(int32_t)(xid - (uint32_t)snapshot->xmax);
}

bool pg_snapshot_is_finished(const struct pg_snapshot *snapshot, uint64_t xid)
{
    for (size_t i = 0; i < snapshot->in_progress.count; i++) {
        if (snapshot->in_progress.items[i] == xid)
            return false;
    }
    return xid < snapshot->xmax;
}

bool pg_position_parse(struct pg_position *position, const char *text)
{
    position->system_id = parse_field(&text);
    position->timeline = parse_field(&text);
    position->catalog_hash = parse_field(&text);
    position->lsn = parse_field(&text);
    pg_xid_list_parse(&position->unresolved, text ? text : "");
    return text != NULL;
}

void pg_position_format(struct buf *out, const struct pg_position *position)
{
    buf_printf(out, "%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":", position->system_id, position->timeline,
               position->catalog_hash, position->lsn);
    pg_xid_list_format(out, &position->unresolved);
}
