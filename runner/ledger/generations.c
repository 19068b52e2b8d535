#include "runner/ledger/generations.h"

#include "base/key.h"

#define ADDRESSES_MAX 32

static bool is_written(const struct stored_ledger *ledger)
{
    return ledger->row->meta.len > 0;
}

/* Addresses that are known to reach one store. */
struct address_set {
    struct destination_identity items[ADDRESSES_MAX];
    size_t count;
};

static bool has_address(const struct address_set *addresses, struct destination_identity address)
{
    for (size_t i = 0; i < addresses->count; i++) {
        if (destination_identity_matches(address, addresses->items[i]))
            return true;
    }
    return false;
}

/* True until every shard has inherited from the address that `ledger` names as its alias. */
static bool is_alias_stored(const struct generations *generations, const struct stored_ledger *ledger)
{
    const struct destination_identity alias = ledger->meta.destination_alias;
    for (size_t i = 0; alias.address_hash && i < generations->count; i++) {
        const struct stored_ledger *other = &generations->ledgers[i];
        if (is_written(other) && destination_identity_matches(other->meta.destination, alias))
            return true;
    }
    return false;
}

/* The address can change again, or the shard count can, before every shard has inherited. So aliases are followed
 * transitively, in both directions. */
static struct address_set list_addresses(const struct generations *generations)
{
    const struct ledger_selector *selector = &generations->selector;
    struct address_set addresses = {{selector->destination, selector->alias}, selector->alias.address_hash ? 2 : 1};
    for (size_t previous_count = 0; previous_count < addresses.count;) {
        previous_count = addresses.count;
        for (size_t i = 0; i < generations->count && addresses.count < ADDRESSES_MAX; i++) {
            const struct meta *meta = &generations->ledgers[i].meta;
            bool has_destination = has_address(&addresses, meta->destination);
            if (has_destination != has_address(&addresses, meta->destination_alias) &&
                is_alias_stored(generations, &generations->ledgers[i]))
                addresses.items[addresses.count++] = has_destination ? meta->destination_alias : meta->destination;
        }
    }
    return addresses;
}

bool generations_is_same_destination(const struct generations *generations, const struct stored_ledger *ledger)
{
    if (!is_written(ledger))
        return false;
    if (destination_identity_matches(ledger->meta.destination, generations->selector.destination))
        return true;
    const struct address_set addresses = list_addresses(generations);
    return has_address(&addresses, ledger->meta.destination);
}

static bool is_other_destination(const struct generations *generations, const struct stored_ledger *ledger)
{
    return is_written(ledger) && !generations_is_same_destination(generations, ledger);
}

bool generations_is_predecessor(const struct generations *generations, const struct stored_ledger *ledger)
{
    return ledger->row->generation < generations->current && generations_is_same_destination(generations, ledger);
}

static const struct stored_ledger *find_shard(const struct generations *generations, int64_t generation)
{
    for (size_t i = 0; i < generations->count; i++) {
        const struct stored_ledger *ledger = &generations->ledgers[i];
        if (ledger->row->generation == generation && ledger->row->shard == generations->selector.shard)
            return ledger;
    }
    return NULL;
}

const struct stored_ledger *generations_find_own(const struct generations *generations)
{
    return find_shard(generations, generations->current);
}

static bool is_generation_unwritten(const struct generations *generations, int64_t generation)
{
    for (size_t i = 0; i < generations->count; i++) {
        if (generations->ledgers[i].row->generation == generation && is_written(&generations->ledgers[i]))
            return false;
    }
    return true;
}

static int64_t choose_current(const struct generations *generations)
{
    int shards = generations->selector.shards;
    if (!generations->count)
        return 1;
    size_t index = 0;
    while (index < generations->count && !generations_is_same_destination(generations, &generations->ledgers[index]))
        index++;
    if (index < generations->count && shards && generations->ledgers[index].row->shards == shards &&
        destination_identity_matches(generations->ledgers[index].meta.destination, generations->selector.destination)) {
        int64_t generation = generations->ledgers[index].row->generation;
        const struct stored_ledger *own = find_shard(generations, generation);
        if (!own || !is_other_destination(generations, own))
            return generation;
    }
    /* Shards that start together must join one generation, though none of them has written its ledger yet. */
    const struct ledger_row *newest = generations->ledgers[0].row;
    bool can_join = shards && newest->shards == shards && is_generation_unwritten(generations, newest->generation);
    return newest->generation + !can_join;
}

static void parse_ledgers(struct generations *generations, const struct ledger_rows *rows)
{
    pool_free(&generations->pool);
    generations->count = rows->count;
    generations->ledgers = pool_new(&generations->pool, (rows->count + 1) * sizeof(*generations->ledgers));
    for (size_t i = 0; i < rows->count; i++) {
        generations->ledgers[i].row = &rows->items[i];
        /* A corrupt ledger matches any destination, so ledger_load reports it. */
        error_free(meta_parse(&generations->pool, rows->items[i].meta, &generations->ledgers[i].meta));
    }
    if (!generations->current)
        generations->current = choose_current(generations);
}

void generations_init(struct generations *generations, const struct ledger_selector *selector,
                      const struct ledger_rows *rows)
{
    *generations = (struct generations){.selector = *selector};
    if (rows)
        parse_ledgers(generations, rows);
}

struct error *generations_reload(struct generations *generations, struct state *state)
{
    generations->count = 0;
    struct error *err = state_read_ledgers(state, false, &generations->owned_rows);
    if (!err)
        parse_ledgers(generations, &generations->owned_rows);
    return err;
}

void generations_free(struct generations *generations)
{
    pool_free(&generations->pool);
    ledger_rows_free(&generations->owned_rows);
}

int64_t generations_choose(const struct ledger_rows *rows, const void *selector)
{
    struct generations generations;
    generations_init(&generations, selector, rows);
    generations_free(&generations);
    return generations.current;
}

static bool has_received_rows(const struct stored_ledger *ledger)
{
    return ledger->meta.succeeded_ms || ledger->meta.counts.rows;
}

const struct stored_ledger *generations_find_last_used(const struct generations *generations)
{
    const struct stored_ledger *last_used = NULL;
    for (size_t i = 0; i < generations->count; i++) {
        const struct stored_ledger *ledger = &generations->ledgers[i];
        if (is_written(ledger) && (!last_used || ledger->meta.started_ms > last_used->meta.started_ms))
            last_used = ledger;
    }
    return last_used;
}

const struct stored_ledger *generations_find_other_destination(const struct generations *generations)
{
    const struct stored_ledger *found = NULL;
    for (size_t i = 0; i < generations->count; i++) {
        const struct stored_ledger *ledger = &generations->ledgers[i];
        if (!is_other_destination(generations, ledger))
            continue;
        int rank = found ? has_received_rows(ledger) - has_received_rows(found) : 1;
        if (rank > 0 || (!rank && ledger->meta.started_ms > found->meta.started_ms))
            found = ledger;
    }
    return found;
}

static bool have_all_shards_inherited(const struct generations *generations)
{
    int written_count = 0;
    for (size_t i = 0; i < generations->count; i++) {
        const struct stored_ledger *ledger = &generations->ledgers[i];
        written_count += ledger->row->generation == generations->current && is_written(ledger);
    }
    return written_count >= generations->selector.shards;
}

void generations_list_obsolete(const struct generations *generations, int64_t expired_before_ms, struct buf *ids)
{
    if (!have_all_shards_inherited(generations))
        return;
    for (size_t i = 0; i < generations->count; i++) {
        const struct stored_ledger *ledger = &generations->ledgers[i];
        bool is_retained = is_other_destination(generations, ledger) &&
                           MAX(ledger->meta.started_ms, ledger->meta.succeeded_ms) >= expired_before_ms;
        if (ledger->row->generation != generations->current && !is_retained)
            buf_append(ids, &ledger->row->id, sizeof(ledger->row->id));
    }
}

bool generations_is_owner(const struct generations *generations, const struct entry *entry, int shard, int shards,
                          bool if_unknown)
{
    const struct stream_ops *stream = generations->selector.stream;
    if (shards <= 1)
        return true;
    if (!stream)
        return key_get_shard(entry->key, shards) == shard;
    return entry->change.message.len ? stream->get_message_shard(entry->change.message, shards) == shard : if_unknown;
}

struct ledger_visit {
    const struct generations *generations;
    const struct stored_ledger *ledger;
    const struct entry_search *search;
};

static struct error *visit_unless_superseded(void *context, struct entry *entry)
{
    const struct ledger_visit *visit = context;
    const struct generations *generations = visit->generations;
    for (const struct stored_ledger *newer = generations->ledgers;
         newer->row->generation > visit->ledger->row->generation; newer++) {
        if (generations_is_same_destination(generations, newer) &&
            generations_is_owner(generations, entry, newer->row->shard, newer->row->shards, false))
            return NULL;
    }
    return visit->search->visit(visit->search->context, entry);
}

static struct error *visit_ledger(struct ledger_visit *visit)
{
    const struct entry_search *search = visit->search;
    struct ledger ledger;
    ledger_init(&ledger, search->state, search->spool);
    struct error *err = ledger_load(&ledger, visit->ledger->row);
    if (!err && search->on_ledger)
        err = search->on_ledger(search->context, &ledger);
    if (!err) {
        struct page_iterator iterator;
        page_iterator_init(&iterator, &ledger, search->filter);
        err = page_iterator_visit(&iterator, visit_unless_superseded, visit);
    }
    ledger_free(&ledger);
    return err;
}

struct error *generations_visit_entries(const struct generations *generations, const struct entry_search *search)
{
    const struct stored_ledger *skipped = search->skips_own_ledger ? generations_find_own(generations) : NULL;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < generations->count; i++) {
        const struct stored_ledger *ledger = &generations->ledgers[i];
        bool is_selected = search->only_predecessors ? generations_is_predecessor(generations, ledger)
                                                     : generations_is_same_destination(generations, ledger);
        if (is_selected && ledger != skipped)
            err = visit_ledger(&(struct ledger_visit){generations, ledger, search});
    }
    return err;
}
