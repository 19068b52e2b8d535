/* The distinct values of a column chunk that is being written. */
#pragma once

#include "base/buf.h"

#define DICTIONARY_ENTRIES_MAX 32768

/* Set `has_length_prefix`, and zero the rest. */
struct dictionary {
    bool has_length_prefix; /* for a BYTE_ARRAY */
    struct buf page;        /* the values, PLAIN-encoded */
    uint32_t *offsets;      /* of each value in `page`, and of the end */
    size_t count;
    uint16_t *slots; /* a hash table of indexes plus 1 */
    size_t slot_count;
};

/* Finds or adds `value`. Returns false if it is new and there are DICTIONARY_ENTRIES_MAX already. */
bool dictionary_add_value(struct dictionary *dictionary, struct span value, uint16_t *index);

static inline struct span dictionary_get_encoded(const struct dictionary *dictionary, size_t index)
{
    const uint32_t *offset = &dictionary->offsets[index];
    return (struct span){dictionary->page.data + offset[0], offset[1] - offset[0]};
}

static inline void append_plain_value(struct buf *out, struct span value, bool has_length_prefix)
{
    if (has_length_prefix)
        buf_append(out, &(uint32_t){(uint32_t)value.len}, sizeof(uint32_t));
    buf_append_span(out, value);
}

void dictionary_clear(struct dictionary *dictionary); /* and frees its memory */
