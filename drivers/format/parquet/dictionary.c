#include "drivers/format/parquet/dictionary.h"

#include <stdlib.h>

#include "base/hash.h"

#define SLOT_COUNT_MIN 64

static ALWAYS_INLINE struct span get_value(const struct dictionary *dictionary, size_t index)
{
    struct span encoded = dictionary_get_encoded(dictionary, index);
    size_t prefix_length = dictionary->has_length_prefix ? sizeof(uint32_t) : 0;
    return (struct span){encoded.data + prefix_length, encoded.len - prefix_length};
}

static ALWAYS_INLINE uint16_t *find_slot(const struct dictionary *dictionary, struct span value)
{
    for (size_t position = hash_span(value);; position++) {
        uint16_t *slot = &dictionary->slots[position & (dictionary->slot_count - 1)];
        if (!*slot || span_equal(get_value(dictionary, *slot - 1U), value))
            return slot;
    }
}

static void grow_slots(struct dictionary *dictionary)
{
    free(dictionary->slots);
    dictionary->slot_count = MAX(SLOT_COUNT_MIN, dictionary->slot_count * 4);
    dictionary->slots = mem_new(dictionary->slot_count * sizeof(*dictionary->slots));
    dictionary->offsets =
        mem_resize(dictionary->offsets, (dictionary->slot_count / 2 + 1) * sizeof(*dictionary->offsets));
    dictionary->offsets[0] = 0;
    for (size_t i = 0; i < dictionary->count; i++)
        *find_slot(dictionary, get_value(dictionary, i)) = (uint16_t)(i + 1);
}

bool dictionary_add_value(struct dictionary *dictionary, struct span value, uint16_t *index)
{
    if (dictionary->count == dictionary->slot_count / 2 && dictionary->count < DICTIONARY_ENTRIES_MAX)
        grow_slots(dictionary);
    uint16_t *slot = find_slot(dictionary, value);
    if (!*slot) {
        if (dictionary->count == DICTIONARY_ENTRIES_MAX)
            return false;
        append_plain_value(&dictionary->page, value, dictionary->has_length_prefix);
        *slot = (uint16_t)++dictionary->count;
        dictionary->offsets[dictionary->count] = (uint32_t)dictionary->page.len;
    }
    *index = *slot - 1;
    return true;
}

void dictionary_clear(struct dictionary *dictionary)
{
    buf_free(&dictionary->page);
    free(dictionary->offsets);
    free(dictionary->slots);
    *dictionary = (struct dictionary){.has_length_prefix = dictionary->has_length_prefix};
}
