#include "drivers/source/postgres/changes/collector.h"

#include <stdlib.h>

static struct error *new_message_error(const struct pg_collector *collector, struct span data, const char *problem)
{
    return error_new(ERROR_SOURCE, RETRY_LATER,
                     "the slot has not moved; if a retry fails too, check any proxy in front of the server, or drop "
                     "the slot, which costs one full scan",
                     "invalid pgoutput message of type 0x%02x and %zu bytes after LSN " PG_LSN_FORMAT ": %s",
                     data.len ? (unsigned char)data.data[0] : 0, data.len, PG_LSN_ARGUMENTS(collector->decoded_lsn),
                     problem);
}

static void require_full_scan(struct pg_changes *changes, enum pg_scan_cause cause, const char *table)
{
    if (changes->scan_cause)
        return;
    changes->scan_cause = cause;
    changes->scan_table = table;
}

/* Held transactions share one budget, so memory does not grow with their number. */
static void enforce_limits(const struct pg_collector *collector, struct pg_changes *changes)
{
    size_t count = changes->values.count;
    size_t bytes = changes->values.total_bytes;
    for (const struct pg_held_transaction *held = collector->held; held; held = held->next) {
        bool shares_budget = changes != &collector->result && changes != &held->changes;
        count += shares_budget ? held->changes.values.count : 0;
        bytes += shares_budget ? held->changes.values.total_bytes : 0;
    }
    changes->is_over_limit |= count > collector->limits.key_count || bytes > collector->limits.key_bytes ||
                              changes->event_count > collector->limits.event_count;
    if (changes->is_over_limit)
        span_set_free(&changes->values);
}

static struct pg_held_transaction **find_held(struct pg_collector *collector, uint64_t xid)
{
    struct pg_held_transaction **link = &collector->held;
    while (*link && (*link)->xid != xid)
        link = &(*link)->next;
    return link;
}

static struct pg_held_transaction *hold_transaction(struct pg_collector *collector, uint64_t xid)
{
    struct pg_held_transaction **link = find_held(collector, xid);
    if (!*link) {
        *link = mem_new(sizeof(**link));
        (*link)->xid = xid;
    }
    return *link;
}

static void discard_held(struct pg_held_transaction **link)
{
    struct pg_held_transaction *held = *link;
    if (!held)
        return;
    *link = held->next;
    span_set_free(&held->changes.values);
    free(held);
}

static void release_visible_transactions(struct pg_collector *collector)
{
    struct pg_changes *result = &collector->result;
    for (struct pg_held_transaction **link = &collector->held; *link;) {
        const struct pg_changes *changes = &(*link)->changes;
        if (!(*link)->commit_lsn || !pg_snapshot_is_finished(collector->snapshot, (*link)->xid)) {
            link = &(*link)->next;
            continue;
        }
        for (size_t i = 0; i < changes->values.count; i++)
            span_set_add(&result->values, changes->values.items[i]);
        result->event_count += changes->event_count;
        result->is_over_limit |= changes->is_over_limit;
        require_full_scan(result, changes->scan_cause, changes->scan_table);
        enforce_limits(collector, result);
        discard_held(link);
    }
}

static void commit_transaction(struct pg_collector *collector, uint64_t xid, const struct pgoutput_message *message)
{
    struct pg_held_transaction *held = *find_held(collector, xid);
    if (held)
        held->commit_lsn = message->commit_lsn;
    collector->current = NULL;
    collector->decoded_lsn = MAX(collector->decoded_lsn, message->end_lsn);
    pg_xid_list_remove(collector->unresolved, xid);
    release_visible_transactions(collector);
}

static void read_layout(struct pg_mapped_relation *relation, const struct pgoutput_list *columns)
{
    relation->has_layout = relation->is_mappable = true;
    relation->column_count = columns->count;
    for (size_t i = 0; i < relation->table->columns.count; i++) {
        bool is_identity = false;
        int index = pgoutput_find_column(columns, relation->table->columns.items[i], &is_identity);
        relation->is_mappable &= index >= 0 && (is_identity || relation->is_partitioned);
        relation->column_indexes[i] = (uint16_t)index;
    }
}

/* An unchanged TOAST value is absent from the new tuple, so it is taken from `old_tuple`. */
static void collect_tuple(struct pg_collector *collector, const struct pg_mapped_relation *relation,
                          const struct pgoutput_list *tuple, const struct pgoutput_list *old_tuple)
{
    struct buf *encoded = &collector->encoded_values;
    encoded->len = 0;
    pack_varint(encoded, relation->table_index);
    for (size_t i = 0; i < relation->table->columns.count; i++) {
        struct pgoutput_value value = pgoutput_get_value(tuple, relation->column_indexes[i]);
        if (value.kind == PGOUTPUT_UNCHANGED_TOAST && old_tuple->is_present)
            value = pgoutput_get_value(old_tuple, relation->column_indexes[i]);
        if (value.kind == PGOUTPUT_UNCHANGED_TOAST)
            require_full_scan(collector->current, SCAN_VALUE_MISSING, relation->table->table);
        if (value.kind != PGOUTPUT_TEXT)
            return;
        pack_span(encoded, value.text);
    }
    span_set_add(&collector->current->values, buf_get_span(encoded));
}

static const char *collect_row(struct pg_collector *collector, const struct pg_mapped_relation *relation,
                               const struct pgoutput_message *message)
{
    struct pg_changes *changes = collector->current;
    const struct pgoutput_list *tuples[] = {&message->old_tuple, &message->new_tuple};
    if (!relation->has_layout)
        return "it precedes the description of its table";
    if (relation->table->kind == MAPPING_FULL_SCAN)
        require_full_scan(changes, SCAN_MAPPING, relation->table->table);
    else if (!relation->is_mappable)
        require_full_scan(changes, SCAN_VALUE_MISSING, relation->table->table);
    for (size_t i = 0; i < COUNT(tuples); i++) {
        if (tuples[i]->is_present && tuples[i]->count != relation->column_count)
            return "its column count differs from that of its table";
        if (tuples[i]->is_present && !changes->scan_cause && !changes->is_over_limit)
            collect_tuple(collector, relation, tuples[i], &message->old_tuple);
    }
    return NULL;
}

static const char *apply_relation_message(struct pg_collector *collector, const struct pgoutput_message *message)
{
    const char *problem = NULL;
    bool is_event = false;
    for (size_t i = 0; !problem && i < collector->relation_count; i++) {
        struct pg_mapped_relation *relation = &collector->relations[i];
        if (relation->oid != message->relation_oid && !pgoutput_contains_oid(&message->truncated_oids, relation->oid))
            continue;
        is_event = message->type != PGOUTPUT_RELATION;
        if (message->type == PGOUTPUT_RELATION)
            read_layout(relation, &message->columns);
        else if (message->type == PGOUTPUT_TRUNCATE)
            require_full_scan(collector->current, SCAN_TRUNCATE, relation->table->table);
        else
            problem = collect_row(collector, relation, message);
    }
    collector->current->event_count += is_event;
    enforce_limits(collector, collector->current);
    return problem;
}

static bool is_in_sequence(const struct pg_collector *collector, enum pgoutput_type type)
{
    switch (type) {
    case PGOUTPUT_BEGIN:
    case PGOUTPUT_STREAM_START:
    case PGOUTPUT_STREAM_COMMIT:
    case PGOUTPUT_STREAM_ABORT:
        return !collector->current;
    case PGOUTPUT_COMMIT:
        return collector->current && !collector->is_streaming;
    case PGOUTPUT_STREAM_STOP:
        return collector->is_streaming;
    default:
        return collector->current != NULL;
    }
}

struct error *pg_collector_apply(struct pg_collector *collector, struct span data)
{
    struct pgoutput_message message;
    if (!pgoutput_decode(data, collector->is_streaming, &message))
        return new_message_error(collector, data, "it is malformed");
    if (!is_in_sequence(collector, message.type))
        return new_message_error(collector, data, "it is out of sequence");
    uint64_t xid = pg_snapshot_add_epoch(collector->snapshot, message.xid);
    const char *problem = NULL;
    switch (message.type) {
    case PGOUTPUT_BEGIN:
    case PGOUTPUT_STREAM_START:
        collector->is_streaming = message.type == PGOUTPUT_STREAM_START;
        collector->current_xid = xid;
        collector->current = !collector->is_streaming && pg_snapshot_is_finished(collector->snapshot, xid)
                                 ? &collector->result
                                 : &hold_transaction(collector, xid)->changes;
        break;
    case PGOUTPUT_STREAM_STOP:
        collector->is_streaming = false;
        collector->current = NULL;
        break;
    case PGOUTPUT_COMMIT:
        commit_transaction(collector, collector->current_xid, &message);
        break;
    case PGOUTPUT_STREAM_COMMIT:
        commit_transaction(collector, xid, &message);
        break;
    case PGOUTPUT_STREAM_ABORT:
        /* The values of an aborted subtransaction stay: reading an unchanged key is harmless. */
        if (message.aborted_xid == message.xid)
            discard_held(find_held(collector, xid));
        break;
    case PGOUTPUT_ORIGIN:
    case PGOUTPUT_TYPE:
        break;
    default:
        problem = apply_relation_message(collector, &message);
    }
    return problem ? new_message_error(collector, data, problem) : NULL;
}

void pg_collector_begin_read(struct pg_collector *collector)
{
    span_set_free(&collector->result.values);
    collector->result = (struct pg_changes){0};
    release_visible_transactions(collector);
}

uint64_t pg_collector_get_safe_lsn(const struct pg_collector *collector)
{
    uint64_t lsn = collector->decoded_lsn;
    for (const struct pg_held_transaction *held = collector->held; held; held = held->next)
        lsn = held->commit_lsn ? MIN(lsn, held->commit_lsn) : lsn;
    return lsn;
}

void pg_collector_reset(struct pg_collector *collector, uint64_t lsn)
{
    while (collector->held)
        discard_held(&collector->held);
    pg_collector_begin_read(collector);
    buf_free(&collector->encoded_values);
    collector->decoded_lsn = lsn;
    collector->current = NULL;
    collector->is_streaming = false;
}
