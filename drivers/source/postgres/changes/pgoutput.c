#include "drivers/source/postgres/changes/pgoutput.h"

#include "drivers/client/postgres/copy_binary.h"

#define COLUMN_IS_IDENTITY 1

static uint32_t read_u32(struct unpack *in)
{
    return (uint32_t)pg_unpack_int(in, 4);
}

static struct span read_string(struct unpack *in)
{
    const char *end = in->remaining ? memchr(in->at, '\0', in->remaining) : NULL;
    struct span text = unpack_bytes(in, end ? (size_t)(end - in->at) : in->remaining);
    unpack_byte(in);
    return text;
}

static struct pgoutput_value read_value(struct unpack *in)
{
    uint8_t kind = unpack_byte(in);
    if (kind == PGOUTPUT_TEXT)
        return (struct pgoutput_value){PGOUTPUT_TEXT, unpack_bytes(in, read_u32(in))};
    in->failed |= kind != PGOUTPUT_NULL && kind != PGOUTPUT_UNCHANGED_TOAST;
    return (struct pgoutput_value){.kind = kind == PGOUTPUT_NULL ? PGOUTPUT_NULL : PGOUTPUT_UNCHANGED_TOAST};
}

static struct span read_column(struct unpack *in, bool *is_identity)
{
    *is_identity = unpack_byte(in) & COLUMN_IS_IDENTITY;
    struct span name = read_string(in);
    unpack_bytes(in, 8); /* type OID and modifier */
    return name;
}

static void skip_value(struct unpack *in)
{
    read_value(in);
}

static void skip_column(struct unpack *in)
{
    read_column(in, &(bool){false});
}

static struct pgoutput_list read_list(struct unpack *in, void (*skip_item)(struct unpack *in))
{
    size_t count = (uint16_t)pg_unpack_int(in, 2);
    struct span rest = {in->at, in->remaining};
    for (size_t i = 0; i < count && !in->failed; i++)
        skip_item(in);
    return (struct pgoutput_list){true, count, {rest.data, rest.len - in->remaining}};
}

static void read_row_change(struct unpack *in, struct pgoutput_message *message)
{
    message->relation_oid = read_u32(in);
    uint8_t tag = unpack_byte(in);
    if (message->type != PGOUTPUT_INSERT && (tag == 'K' || tag == 'O')) {
        message->old_tuple = read_list(in, skip_value);
        if (message->type == PGOUTPUT_DELETE)
            return;
        tag = unpack_byte(in);
    }
    in->failed |= tag != 'N' || message->type == PGOUTPUT_DELETE;
    message->new_tuple = read_list(in, skip_value);
}

static void read_relation(struct unpack *in, struct pgoutput_message *message)
{
    message->relation_oid = read_u32(in);
    read_string(in); /* schema */
    read_string(in); /* name */
    unpack_byte(in); /* replica identity setting */
    message->columns = read_list(in, skip_column);
}

static void read_truncate(struct unpack *in, struct pgoutput_message *message)
{
    uint32_t count = read_u32(in);
    unpack_byte(in); /* CASCADE and RESTART IDENTITY */
    message->truncated_oids = (struct pgoutput_list){true, count, unpack_bytes(in, (uint64_t)count * 4)};
}

static void read_commit(struct unpack *in, struct pgoutput_message *message)
{
    unpack_byte(in); /* flags */
    message->commit_lsn = (uint64_t)pg_unpack_int(in, 8);
    message->end_lsn = (uint64_t)pg_unpack_int(in, 8);
    unpack_bytes(in, 8); /* commit time */
    in->failed |= message->end_lsn <= message->commit_lsn;
}

bool pgoutput_decode(struct span data, bool is_streaming, struct pgoutput_message *message)
{
    struct unpack in = unpack_from_span(data);
    uint8_t type = unpack_byte(&in);
    *message = (struct pgoutput_message){.type = (enum pgoutput_type)type};
    if (type && (strchr("ScA", type) || (is_streaming && strchr("RYIUDT", type))))
        message->xid = read_u32(&in);
    switch (message->type) {
    case PGOUTPUT_BEGIN:
        message->commit_lsn = (uint64_t)pg_unpack_int(&in, 8);
        unpack_bytes(&in, 8); /* commit time */
        message->xid = read_u32(&in);
        break;
    case PGOUTPUT_COMMIT:
    case PGOUTPUT_STREAM_COMMIT:
        read_commit(&in, message);
        break;
    case PGOUTPUT_ORIGIN:
        unpack_bytes(&in, 8); /* LSN on the origin server */
        read_string(&in);
        break;
    case PGOUTPUT_RELATION:
        read_relation(&in, message);
        break;
    case PGOUTPUT_TYPE:
        read_u32(&in);
        read_string(&in);
        read_string(&in);
        break;
    case PGOUTPUT_INSERT:
    case PGOUTPUT_UPDATE:
    case PGOUTPUT_DELETE:
        read_row_change(&in, message);
        break;
    case PGOUTPUT_TRUNCATE:
        read_truncate(&in, message);
        break;
    case PGOUTPUT_STREAM_START:
        unpack_byte(&in); /* whether it is the first segment */
        break;
    case PGOUTPUT_STREAM_STOP:
        break;
    case PGOUTPUT_STREAM_ABORT:
        message->aborted_xid = read_u32(&in);
        break;
    default:
        return false;
    }
    return !in.failed && !in.remaining;
}

struct pgoutput_value pgoutput_get_value(const struct pgoutput_list *tuple, size_t index)
{
    struct unpack in = unpack_from_span(tuple->data);
    for (size_t i = 0; i < index; i++)
        skip_value(&in);
    return read_value(&in);
}

int pgoutput_find_column(const struct pgoutput_list *columns, const char *name, bool *is_identity)
{
    struct unpack in = unpack_from_span(columns->data);
    for (size_t i = 0; i < columns->count; i++) {
        if (span_equal(read_column(&in, is_identity), span_from_string(name)))
            return (int)i;
    }
    return -1;
}

bool pgoutput_contains_oid(const struct pgoutput_list *oids, uint32_t oid)
{
    struct unpack in = unpack_from_span(oids->data);
    while (in.remaining) {
        if (read_u32(&in) == oid)
            return true;
    }
    return false;
}
