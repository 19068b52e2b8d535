/* The ledgers of one model. A generation is the set of ledgers for one destination and one number of shards. A new
 * generation inherits the entries of the earlier ones for the same destination, which are then dropped. The ledgers of
 * other destinations are kept, so that a destination never gets the delete of a key that was sent to another. */
#pragma once

#include "drivers/source/source.h"
#include "runner/ledger/page_iterator.h"

struct stored_ledger {
    const struct ledger_row *row;
    struct meta meta; /* zeroed if it was never written, or is corrupt */
};

/* Which ledger a run uses. */
struct ledger_selector {
    struct destination_identity destination;
    struct destination_identity alias; /* an earlier address of the same destination, or zero */
    int shard;
    int shards;
    const struct stream_ops *stream; /* NULL unless the source is a stream, which is sharded by partition */
};

struct generations {
    struct ledger_selector selector;
    int64_t current;               /* the run's generation */
    struct stored_ledger *ledgers; /* newest generation first */
    size_t count;

    struct pool pool;
    struct ledger_rows owned_rows;
};

/* `rows` are those of one model, and must outlive `generations`; or NULL, for generations_reload to read them. */
void generations_init(struct generations *generations, const struct ledger_selector *selector,
                      const struct ledger_rows *rows);

/* Replaces the ledgers with those now in `state`. `current` is kept unless it is 0. */
struct error *generations_reload(struct generations *generations, struct state *state);
void generations_free(struct generations *generations);

/* For lease_request.choose_generation. `selector` is a struct ledger_selector. */
int64_t generations_choose(const struct ledger_rows *rows, const void *selector);

/* The run's own ledger, or NULL if it has no row yet. */
const struct stored_ledger *generations_find_own(const struct generations *generations);

/* True if `ledger` has been written, and describes the selector's destination. */
bool generations_is_same_destination(const struct generations *generations, const struct stored_ledger *ledger);

/* The same, and in a generation before the current one. */
bool generations_is_predecessor(const struct generations *generations, const struct stored_ledger *ledger);

/* The ledger whose last run started last; NULL if there is none. */
const struct stored_ledger *generations_find_last_used(const struct generations *generations);

/* The same among other destinations. One that has received rows comes before one that has not, such as a mistyped URL.
 */
const struct stored_ledger *generations_find_other_destination(const struct generations *generations);

/* Appends to `ids`, as int64_t, the ledgers that are obsolete: the predecessors once every current shard has inherited,
 * and those of other destinations that were last used before `expired_before_ms`. */
void generations_list_obsolete(const struct generations *generations, int64_t expired_before_ms, struct buf *ids);

/* True if `entry` belongs to `shard` of `shards`. A stream's entry without a message gives `if_unknown`. */
bool generations_is_owner(const struct generations *generations, const struct entry *entry, int shard, int shards,
                          bool if_unknown);

struct entry_search {
    struct state *state;
    struct spool *spool;
    struct page_filter filter;
    bool only_predecessors;
    bool skips_own_ledger;
    /* Optional. Called with each ledger before its entries are read. */
    struct error *(*on_ledger)(void *context, struct ledger *ledger);
    entry_visitor *visit;
    void *context;
};

/* Visits each key of the selector's destination once, in the newest ledger that covers it. */
struct error *generations_visit_entries(const struct generations *generations, const struct entry_search *search);
