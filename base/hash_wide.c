/* A second copy of XXH3, compiled with AVX2 on x86-64. It returns the same values. */
#include "base/hash.h"

uint64_t hash_span_avx2(struct span span)
{
    return XXH3_64bits(span.data, span.len);
}
