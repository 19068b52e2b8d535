/* The in-memory encoding of a batch of audit records. */
#include "base/text.h"
#include "drivers/state/backend.h"

void pack_sql_text(struct buf *out, struct span text)
{
    if (!text.len || (!memchr(text.data, '\0', text.len) && text_is_utf8(text))) {
        pack_span(out, text);
        return;
    }
    struct buf escaped = {0};
    text_escape_unprintable(&escaped, text);
    pack_span(out, buf_get_span(&escaped));
    buf_free(&escaped);
}

static void pack_string(struct buf *batch, const char *text)
{
    pack_span(batch, (struct span){text, strlen(text) + 1});
}

void audit_pack_record(struct buf *batch, const struct audit_record *record)
{
    pack_sql_text(batch, record->key);
    pack_string(batch, record->op);
    pack_string(batch, record->outcome);
    pack_varint(batch, (uint64_t)record->status);
    pack_u64_le(batch, (uint64_t)record->time_ms);
    pack_sql_text(batch, record->payload);
}

bool audit_unpack_record(struct unpack *batch, struct audit_record *record)
{
    record->key = unpack_span(batch);
    record->op = unpack_span(batch).data;
    record->outcome = unpack_span(batch).data;
    record->status = (int)unpack_varint(batch);
    record->time_ms = (int64_t)unpack_u64_le(batch);
    record->payload = unpack_span(batch);
    return !batch->failed;
}
