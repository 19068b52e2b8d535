#include "runner/sync/read_plan.h"

#include "base/hash.h"
#include "base/log.h"

#define RETRY_KEYS_MAX 10000
#define RETRY_KEY_BYTES_MAX (512 << 10)

struct error *read_plan_init(struct read_plan *plan, const struct session *session, enum cycle_kind cycle)
{
    const struct run_options *options = &session->options;
    const struct model *model = session->model;
    const struct meta *meta = &session->ledger.meta;
    const struct row_reader *reader = &session->pipeline.reader;
    *plan = (struct read_plan){
        .cycle = cycle,
        .kind = READ_FULL_SCAN,
        .saves_checkpoint = true,
        .started_ms = clock_get_wall_ms(),
        .delivery_id = (random_get_u64() | 2) & ~(uint64_t)1,
        .entry_policy = session->policy.entries,
        .invalidates_remote = meta->is_remote_state_unknown,
        .outage_started_ms = meta_is_in_outage(meta) ? meta->outage_started_ms : 0,
        .scan = {.key = reader->scan.key,
                 .key_count = reader->scan.key_count,
                 .cursor = reader->scan.cursor,
                 .shard = options->shard,
                 .shards = options->shards},
    };
    if (cycle != CYCLE_RESEND) {
        /* A load that was committed just before a kill belongs to that run: repeating it would duplicate it. */
        bool is_full_mode = model->mode == MODE_FULL && !session->policy.is_ordered && meta->run_state != RUN_COMMITTED;
        plan->entry_policy.resends_upserts = options->full || is_full_mode;
        plan->entry_policy.resends_tombstones = options->full;
        plan->entry_policy.adopts = options->adopt;
    }
    plan->entry_policy.extends_doubt =
        session->is_repeating && plan->started_ms - meta->last_doubt_ms < model->read_timeout_ms;
    plan->retries_all_rejects =
        options->retry_rejects || meta->model_hash != model->model_hash || plan->entry_policy.resends_upserts;
    return model->cursor.column ? cursor_init(&plan->cursor, reader) : NULL;
}

void read_plan_free(struct read_plan *plan)
{
    buf_free(&plan->keys);
    key_hash_list_free(&plan->key_hashes);
    pool_free(&plan->pool);
}

const char *read_plan_get_full_scan_reason(const struct read_plan *plan, const struct session *session)
{
    const struct meta *meta = &session->ledger.meta;
    if (plan->invalidates_remote || session->stale_keys)
        return "the destination may have lost or changed its rows";
    if (plan->entry_policy.resends_upserts)
        return "every row is to be sent";
    if (plan->entry_policy.adopts)
        return "every row is to be adopted";
    if (!meta->record_config_hash)
        return "no run has finished with this destination, query and number of shards";
    if (meta->record_config_hash != session->pipeline.reader.record_config_hash)
        return "the model or the query's columns have changed";
    return NULL;
}

bool read_plan_is_retry_due(const struct read_plan *plan, const struct entry *entry)
{
    const struct rejection *rejection = &entry->change.rejection;
    if (entry->change.state != CHANGE_RETRY)
        return false;
    if (plan->cycle == CYCLE_RESEND)
        return entry->change.is_resend;
    if (plan->entry_policy.extends_doubt && entry_awaits_repeat(entry))
        return plan->entry_policy.resends_upserts;
    if (!entry_is_rejected(entry) || plan->retries_all_rejects)
        return true;
    bool is_from_outage =
        plan->outage_started_ms && rejection->status && rejection->first_ms >= plan->outage_started_ms;
    return is_from_outage || plan->started_ms >= entry_get_next_retry_ms(entry);
}

void read_plan_add_key(struct read_plan *plan, struct span key)
{
    pack_span(&plan->keys, key);
    plan->key_count++;
    key_hash_list_add(&plan->key_hashes, key_hash(key));
}

struct error *read_plan_add_retry_keys(struct read_plan *plan, const struct ledger *ledger, bool *is_complete)
{
    size_t key_limit = plan->key_count + RETRY_KEYS_MAX, byte_limit = plan->keys.len + RETRY_KEY_BYTES_MAX;
    struct page_iterator iterator;
    struct error *err = NULL;
    *is_complete = true;
    if (!ledger->meta.counts.retries && ledger->meta.state == LEDGER_CLOSED)
        return NULL;
    page_iterator_init(&iterator, ledger, (struct page_filter){.has_retries = true});
    while (*is_complete && page_iterator_next(&iterator, &err)) {
        for (size_t i = 0; i < iterator.entry_count; i++) {
            if (read_plan_is_retry_due(plan, &iterator.entries[i]))
                read_plan_add_key(plan, iterator.entries[i].key);
        }
        *is_complete = plan->key_count <= key_limit && plan->keys.len <= byte_limit;
    }
    page_iterator_free(&iterator);
    if (!*is_complete)
        log_info("too many rows are owed to read them by key (over %d keys or %d bytes), so every row is read",
                 RETRY_KEYS_MAX, RETRY_KEY_BYTES_MAX);
    return err;
}

const struct span *read_plan_list_keys(struct read_plan *plan)
{
    struct span *spans = pool_new(&plan->pool, (plan->key_count + 1) * sizeof(*spans));
    struct unpack in = unpack_from_span(buf_get_span(&plan->keys));
    for (size_t i = 0; i < plan->key_count; i++)
        spans[i] = unpack_span(&in);
    key_hash_list_sort(&plan->key_hashes);
    return spans;
}

void read_plan_use_keys(struct read_plan *plan)
{
    plan->kind = READ_KEYS;
    plan->scan.is_keys_only = true;
    plan->scan.retry_keys = read_plan_list_keys(plan);
    plan->scan.retry_key_count = plan->key_count;
}

void read_plan_use_full_scan(struct read_plan *plan, const char *reason)
{
    log_debug("full scan: %s", reason);
    plan->kind = READ_FULL_SCAN;
    plan->keys.len = plan->key_count = 0;
    key_hash_list_free(&plan->key_hashes);
}
