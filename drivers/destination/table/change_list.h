/* Keeps changes in the spool, so that a loader can reject them by index once the database has seen the whole load. */
#pragma once

#include "drivers/destination/destination.h"
#include "spool/record_file.h"

/* A zeroed list is empty. */
struct change_list {
    struct record_file *file;
    struct record_file_reader reader;
    int64_t count;
};

/* Stores `change`, without its record, at the index `list->count`. Not allowed after change_list_get. */
struct error *change_list_add(struct change_list *list, struct spool *spool, const struct change *change);

/* `change->key` is valid until the next call. Rising indexes are fastest. */
struct error *change_list_get(struct change_list *list, int64_t index, struct change *change);
struct error *change_list_reject(struct change_list *list, int64_t index, struct change_stream *stream,
                                 const char *reason);
void change_list_free(struct change_list *list);
