#include "drivers/auth/token_cache.h"

#include <signal.h>
#include <unistd.h>

#include "base/cancel.h"

#define SLOT_COUNT 16
#define FETCH_POLL_MS 5

struct slot {
    uint64_t key; /* 0: unused */
    uint64_t token_id;
    int64_t renew_at_ms;
    pid_t fetching_pid; /* 0: no fetch is in progress */
    size_t packed_length;
    char packed[TOKEN_MAX_BYTES + 16]; /* the token's three fields, each after its length */
};

_Static_assert(SLOT_COUNT * sizeof(struct slot) <= TOKEN_CACHE_BYTES, "the slots must fit in TOKEN_CACHE_BYTES");

/* Locks `region`. If `key` has no slot, it takes the one whose renewal is due first. */
static struct slot *lock_slot(struct shared_region *region, uint64_t key)
{
    struct slot *slots = shared_region_lock(region);
    struct slot *oldest = slots;
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++) {
        if (slot->key == key)
            return slot;
        if (!slot->key) {
            oldest = slot;
            break;
        }
        if (slot->renew_at_ms < oldest->renew_at_ms)
            oldest = slot;
    }
    memset(oldest, 0, offsetof(struct slot, packed));
    oldest->key = key;
    return oldest;
}

static void copy_token(const struct slot *slot, struct token *token)
{
    struct unpack fields = unpack_from_span((struct span){slot->packed, slot->packed_length});
    buf_set(&token->value, unpack_span(&fields));
    buf_set(&token->key_id, unpack_span(&fields));
    buf_set(&token->secret, unpack_span(&fields));
    token->id = slot->token_id;
    token->renew_at_ms = slot->renew_at_ms;
}

struct error *token_cache_load(struct shared_region *region, uint64_t key, struct token *token, bool *must_fetch)
{
    for (;;) {
        struct slot *slot = lock_slot(region, key);
        copy_token(slot, token);
        bool is_due = token_needs_renewal(token);
        bool has_live_fetcher = slot->fetching_pid && kill(slot->fetching_pid, 0) == 0;
        *must_fetch = is_due && !has_live_fetcher;
        if (*must_fetch)
            slot->fetching_pid = getpid();
        shared_region_unlock(region);
        if (!is_due || *must_fetch)
            return NULL;
        struct error *err = cancel_sleep(FETCH_POLL_MS);
        if (err)
            return err;
    }
}

void token_cache_end_fetch(struct shared_region *region, uint64_t key, const struct token *token)
{
    struct buf packed = {0};
    struct slot *slot = lock_slot(region, key);
    slot->fetching_pid = 0;
    if (token) {
        pack_span(&packed, buf_get_span(&token->value));
        pack_span(&packed, buf_get_span(&token->key_id));
        pack_span(&packed, buf_get_span(&token->secret));
        memcpy(slot->packed, packed.data, packed.len);
        slot->packed_length = packed.len;
        slot->token_id = token->id;
        slot->renew_at_ms = token->renew_at_ms;
    }
    shared_region_unlock(region);
    buf_free(&packed);
}

void token_cache_invalidate(struct shared_region *region, uint64_t key, uint64_t token_id)
{
    struct slot *slot = lock_slot(region, key);
    if (slot->token_id == token_id)
        slot->renew_at_ms = 0;
    shared_region_unlock(region);
}
