#include "base/name_set.h"

#include <stdlib.h>

#include "base/hash.h"

struct name_slot {
    struct span name;
    size_t index;
    uint64_t expiry; /* the first generation in which the slot is free */
};

static struct name_slot *find_slot(const struct name_set *set, struct span name)
{
    for (size_t at = hash_span(name);; at++) {
        struct name_slot *slot = &set->slots[at & (set->capacity - 1)];
        if (slot->expiry <= set->generation || span_equal(slot->name, name))
            return slot;
    }
}

static void grow_slots(struct name_set *set)
{
    struct name_set old = *set;
    set->capacity = MAX(old.capacity * 2, 64);
    set->slots = mem_new(set->capacity * sizeof(*set->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].expiry > set->generation)
            *find_slot(set, old.slots[i].name) = old.slots[i];
    }
    free(old.slots);
}

size_t name_set_add(struct name_set *set, struct span name)
{
    if (set->count * 2 >= set->capacity)
        grow_slots(set);
    struct name_slot *slot = find_slot(set, name);
    if (slot->expiry <= set->generation)
        *slot = (struct name_slot){name, set->count++, set->generation + 1};
    return slot->index;
}

bool name_set_find(const struct name_set *set, struct span name, size_t *index)
{
    const struct name_slot *slot = set->count ? find_slot(set, name) : NULL;
    if (!slot || slot->expiry <= set->generation)
        return false;
    *index = slot->index;
    return true;
}

void name_set_clear(struct name_set *set)
{
    set->count = 0;
    set->generation++;
}

void name_set_free(struct name_set *set)
{
    free(set->slots);
    *set = (struct name_set){0};
}
