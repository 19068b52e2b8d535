#include "spool/hash_set.h"

#include <stdlib.h>

#include "spool/record_file.h"
#include "spool/sorter.h"

#define HASHES_PER_BLOCK 512
#define FILTER_BITS (1 << 23)

struct hash_set {
    struct spool *spool;
    struct sorter *unsorted;
    bool has_members;
    uint8_t *filter; /* the bit `hash % FILTER_BITS` is set for each member */

    struct record_file *blocks; /* each record is up to HASHES_PER_BLOCK sorted hashes */
    struct record_file_reader reader;
    uint64_t *first_hashes; /* of each block */
    size_t block_count;
};

struct hash_set *hash_set_new(struct spool *spool)
{
    struct hash_set *set = mem_new(sizeof(*set));
    *set = (struct hash_set){.spool = spool, .unsorted = sorter_new(spool), .filter = mem_new(FILTER_BITS / 8)};
    return set;
}

void hash_set_free(struct hash_set *set)
{
    if (!set)
        return;
    sorter_free(set->unsorted);
    record_file_reader_free(&set->reader);
    record_file_free(set->blocks);
    free(set->first_hashes);
    free(set->filter);
    free(set);
}

struct error *hash_set_add(struct hash_set *set, uint64_t hash)
{
    set->has_members = true;
    set->filter[hash % FILTER_BITS / 8] |= (uint8_t)(1U << hash % 8);
    return sorter_add(set->unsorted, hash, span_from_string(""));
}

bool hash_set_is_empty(const struct hash_set *set)
{
    return !set->has_members;
}

static struct error *write_block(struct hash_set *set)
{
    struct error *err = NULL;
    struct buf *block = record_file_begin_record(set->blocks);
    set->first_hashes = mem_grow(set->first_hashes, set->block_count, sizeof(*set->first_hashes));
    set->first_hashes[set->block_count++] = sorter_peek(set->unsorted)->key;
    for (size_t i = 0; !err && i < HASHES_PER_BLOCK && sorter_peek(set->unsorted); i++) {
        pack_u64_le(block, sorter_peek(set->unsorted)->key);
        err = sorter_advance(set->unsorted);
    }
    return err ? err : record_file_end_record(set->blocks);
}

struct error *hash_set_finish(struct hash_set *set)
{
    set->blocks = record_file_new(set->spool, (struct record_file_format){.block_size = 1});
    set->reader = (struct record_file_reader){.file = set->blocks};
    struct error *err = sorter_rewind(set->unsorted);
    while (!err && sorter_peek(set->unsorted))
        err = write_block(set);
    sorter_free(set->unsorted);
    set->unsorted = NULL;
    return err ? err : record_file_flush(set->blocks);
}

struct error *hash_set_contains(struct hash_set *set, uint64_t hash, bool *is_member)
{
    *is_member = false;
    if (!(set->filter[hash % FILTER_BITS / 8] >> hash % 8 & 1))
        return NULL;
    size_t blocks_before = 0; /* those whose first hash is at most `hash` */
    for (size_t high = set->block_count; blocks_before < high;) {
        size_t middle = (blocks_before + high) / 2;
        if (set->first_hashes[middle] <= hash)
            blocks_before = middle + 1;
        else
            high = middle;
    }
    struct span block = {0};
    struct error *err = blocks_before ? record_file_read(&set->reader, blocks_before - 1, &block) : NULL;
    for (struct unpack in = unpack_from_span(block); !err && !*is_member && in.remaining;)
        *is_member = unpack_u64_le(&in) == hash;
    return err;
}
