#include "runner/sync/group_tracker.h"

#include <stdlib.h>

/* Both are sorted by group. */
struct group_tracker {
    struct sorter *events;
    struct sorter *unchanged_rows;
};

struct group_tracker *group_tracker_new(struct spool *spool)
{
    struct group_tracker *tracker = mem_new(sizeof(*tracker));
    *tracker = (struct group_tracker){sorter_new(spool), sorter_new(spool)};
    return tracker;
}

void group_tracker_free(struct group_tracker *tracker)
{
    if (!tracker)
        return;
    sorter_free(tracker->events);
    sorter_free(tracker->unchanged_rows);
    free(tracker);
}

struct error *group_tracker_add_event(struct group_tracker *tracker, uint64_t group, enum group_event event)
{
    return sorter_add(tracker->events, group, (struct span){&(char){(char)event}, 1});
}

struct error *group_tracker_add_unchanged(struct group_tracker *tracker, uint64_t group, uint64_t row)
{
    return sorter_add(tracker->unchanged_rows, group, (struct span){(const char *)&row, sizeof(row)});
}

static struct error *complete_group(struct group_tracker *tracker, uint64_t group, struct change_set *changes)
{
    int64_t event_counts[GROUP_EVENT_COUNT] = {0};
    const struct sorted_record *head = NULL;
    struct error *err = NULL;
    for (; !err && (head = sorter_peek(tracker->events)) && head->key == group; err = sorter_advance(tracker->events))
        event_counts[(uint8_t)head->record.data[0]]++;
    bool has_rows = event_counts[GROUP_ROW_CHANGED] > 0;
    while (!err && (head = sorter_peek(tracker->unchanged_rows)) && head->key <= group) {
        if (head->key == group) {
            uint64_t row = 0;
            memcpy(&row, head->record.data, sizeof(row));
            change_set_mark_row(changes, row, MARK_UNCHANGED);
            changes->pass_counts[PASS_MAIN]++;
            has_rows = true;
        }
        err = sorter_advance(tracker->unchanged_rows);
    }
    /* A group that has left the query is not sent, so the destination keeps its rows. */
    if (!has_rows) {
        changes->op_counts[OP_REMOVE] -= event_counts[GROUP_ROW_MISSING];
        changes->live_delete_count -= event_counts[GROUP_ROW_MISSING];
    }
    return err;
}

struct error *group_tracker_complete_groups(struct group_tracker *tracker, struct change_set *changes)
{
    struct error *err = error_keep_first(sorter_rewind(tracker->events), sorter_rewind(tracker->unchanged_rows));
    while (!err && sorter_peek(tracker->events))
        err = complete_group(tracker, sorter_peek(tracker->events)->key, changes);
    return err;
}
