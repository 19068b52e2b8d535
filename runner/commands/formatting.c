#include "runner/commands/formatting.h"

#include "base/json.h"
#include "base/text.h"

#define BODY_BYTES_SHOWN 2000

void json_put_time(struct buf *out, const char *name, int64_t ms)
{
    struct buf text = {0};
    timestamp_format_instant(&text, timestamp_from_ticks(ms, 1000));
    json_put_text(out, name, ms ? buf_get_string(&text) : NULL);
    buf_free(&text);
}

void json_put_rejection(struct buf *out, const struct key_status *key)
{
    struct buf reason = {0};
    buf_append_span(&reason, key->reason);
    json_put_int(out, "status", key->status);
    json_put_text(out, "reason", buf_get_string(&reason));
    json_put_time(out, "firstSeen", key->first_rejected_ms);
    json_put_time(out, "lastTried", key->last_rejected_ms);
    json_put_time(out, "nextRetry", key->next_retry_ms);
    json_put_int(out, "tries", key->reject_count);
    buf_free(&reason);
}

void text_table_add_next_retry(struct text_table *table, const struct key_status *key)
{
    if (key->next_retry_ms > clock_get_wall_ms())
        text_table_add_time(table, key->next_retry_ms);
    else
        text_table_add(table, STYLE_PLAIN, span_from_string("next run"));
}

void write_request_text(struct buf *out, const char *request)
{
    const char *body = strstr(request, "\n\n");
    size_t remaining = (body ? (size_t)(body - request) : 0) + BODY_BYTES_SHOWN;
    while (*request && remaining) {
        size_t len = MIN(strcspn(request, "\n"), remaining);
        while ((request[len] & 0xc0) == 0x80)
            len++;
        buf_append_text(out, len ? "  " : "");
        text_escape_unprintable(out, (struct span){request, len});
        buf_append_char(out, '\n');
        request += len + (request[len] == '\n');
        remaining -= MIN(len + 1, remaining);
    }
    if (*request)
        buf_printf(out, "  ... and %zu bytes more, which --json shows\n", strlen(request));
}
