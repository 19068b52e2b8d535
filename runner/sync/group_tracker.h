/* For a destination with a mergeKey: when one row of a group changes, the group's other rows are sent too. */
#pragma once

#include "runner/sync/change_set.h"

enum group_event {
    GROUP_ROW_CHANGED,
    GROUP_ROW_LEFT,    /* it was deleted, or moved to another group */
    GROUP_ROW_MISSING, /* it left the query of a model that sends no deletes */
    GROUP_EVENT_COUNT,
};

struct group_tracker *group_tracker_new(struct spool *spool) NEVER_NULL;
void group_tracker_free(struct group_tracker *tracker);

struct error *group_tracker_add_event(struct group_tracker *tracker, uint64_t group, enum group_event event);
struct error *group_tracker_add_unchanged(struct group_tracker *tracker, uint64_t group, uint64_t row);

/* Adds the unchanged rows of each group that has an event to `changes`. */
struct error *group_tracker_complete_groups(struct group_tracker *tracker, struct change_set *changes);
