/* A set of any number of 64-bit hashes, in a sorted spool file. It is built once and then queried. */
#pragma once

#include "spool/spool.h"

struct hash_set;

struct hash_set *hash_set_new(struct spool *spool) NEVER_NULL;
void hash_set_free(struct hash_set *set);

struct error *hash_set_add(struct hash_set *set, uint64_t hash);
bool hash_set_is_empty(const struct hash_set *set);

/* Call it once, after the last hash_set_add and before the first hash_set_contains. */
struct error *hash_set_finish(struct hash_set *set);

/* Reads at most one block, and usually none if `hash` is absent. */
struct error *hash_set_contains(struct hash_set *set, uint64_t hash, bool *is_member);
