/* The hashes of the keys whose ledger pages are needed. */
#pragma once

#include "base/buf.h"

/* A zeroed struct is empty. Past a limit on its size, it stands for every key. */
struct key_hash_list {
    uint64_t *items;
    size_t count;
    bool has_all_keys;
};

void key_hash_list_add(struct key_hash_list *list, uint64_t hash);
void key_hash_list_sort(struct key_hash_list *list);

/* `list` must be sorted. */
bool key_hash_list_contains(const struct key_hash_list *list, uint64_t hash);
void key_hash_list_free(struct key_hash_list *list);
