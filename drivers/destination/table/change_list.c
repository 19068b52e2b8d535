#include "drivers/destination/table/change_list.h"

#define BLOCK_BYTES (64 << 10)

struct error *change_list_add(struct change_list *list, struct spool *spool, const struct change *change)
{
    if (!list->file)
        list->file = record_file_new(spool, (struct record_file_format){.block_size = BLOCK_BYTES});
    struct buf *record = record_file_begin_record(list->file);
    buf_append(record, change, sizeof(*change));
    buf_append_span(record, change->key);
    list->count++;
    return record_file_end_record(list->file);
}

struct error *change_list_get(struct change_list *list, int64_t index, struct change *change)
{
    struct span record;
    struct error *err = list->reader.file ? NULL : record_file_flush(list->file);
    list->reader.file = list->file;
    if (err || (err = record_file_read(&list->reader, (uint64_t)index, &record)))
        return err;
    memcpy(change, record.data, sizeof(*change));
    change->key = (struct span){record.data + sizeof(*change), record.len - sizeof(*change)};
    change->record = change->remote_id = change->acked_field_hashes = (struct span){0};
    return NULL;
}

struct error *change_list_reject(struct change_list *list, int64_t index, struct change_stream *stream,
                                 const char *reason)
{
    struct change change;
    struct error *err = change_list_get(list, index, &change);
    return err ? err : stream->report_rejected(stream, &change, 0, span_from_string(reason));
}

void change_list_free(struct change_list *list)
{
    record_file_reader_free(&list->reader);
    record_file_free(list->file);
}
