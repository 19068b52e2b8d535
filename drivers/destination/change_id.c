#include "base/hash.h"
#include "drivers/destination/destination.h"

void change_write_id(const struct change *change, char id[16])
{
    /* A row number would shift when an earlier row is deleted, so a keyless row is identified by its content. */
    const uint64_t occurrence = htole64(change->occurrence);
    const struct span identity =
        occurrence ? (struct span){(const char *)&occurrence, sizeof(occurrence)} : change->key;
    uint64_t seed = hash_combine_u64(change->delivery_id, change->hash);
    XXH128_canonical_t bytes;
    XXH128_canonicalFromHash(&bytes, XXH3_128bits_withSeed(identity.data, identity.len, seed));
    memcpy(id, bytes.digest, sizeof(bytes.digest));
}
