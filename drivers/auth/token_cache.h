/* Tokens shared by threads and forked processes, in the first TOKEN_CACHE_BYTES of a shared region. The region's mutex
 * is never held during a fetch. */
#pragma once

#include "base/error.h"
#include "base/shared_region.h"
#include "drivers/auth/token.h"

#define TOKEN_CACHE_BYTES (1 << 20)
#define TOKEN_MAX_BYTES 60000 /* of a token's three fields together */

/* Copies the token stored under `key` into `token`. If it needs renewal, sets `*must_fetch`: the caller then fetches
 * one and calls token_cache_end_fetch, and other callers wait for that. Fails only on cancellation. */
struct error *token_cache_load(struct shared_region *region, uint64_t key, struct token *token, bool *must_fetch);

/* `token` is NULL if the fetch failed. */
void token_cache_end_fetch(struct shared_region *region, uint64_t key, const struct token *token);

/* Has no effect if the token `token_id` was already replaced. */
void token_cache_invalidate(struct shared_region *region, uint64_t key, uint64_t token_id);
