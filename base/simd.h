/* Predicates on 16 bytes at a time. Each returns a bit mask of the matching bytes, with the first byte in bit 0. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define SIMD_WIDTH 16

typedef uint8_t simd_bytes __attribute__((vector_size(SIMD_WIDTH)));
typedef uint64_t simd_halves __attribute__((vector_size(SIMD_WIDTH)));

static inline simd_bytes simd_load(const char *bytes)
{
    simd_bytes loaded;
    memcpy(&loaded, bytes, SIMD_WIDTH);
    return loaded;
}

static inline unsigned simd_match_non_ascii(simd_bytes bytes)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)bytes);
#else
    const simd_halves high_bits = (simd_halves)(bytes >> 7);
    const uint64_t gather = 0x0102040810204080;
    return (unsigned)(le64toh(high_bits[0]) * gather >> 56 | le64toh(high_bits[1]) * gather >> 56 << 8);
#endif
}

static inline unsigned simd_match_equal(simd_bytes bytes, uint8_t byte)
{
    return simd_match_non_ascii((simd_bytes)(bytes == byte));
}

static inline unsigned simd_match_at_most(simd_bytes bytes, uint8_t byte)
{
    return simd_match_non_ascii((simd_bytes)(bytes <= byte));
}

/* State carried between the blocks of a JSON scan. Zero is a position outside any string. */
struct simd_json_scan {
    unsigned quoted;  /* 1 inside a string */
    unsigned escaped; /* 1 after a backslash */
};

/* Returns the mask of `bytes`, the next block of the text, that are escaped or lie from an opening quote up to its
 * closing quote. */
static inline unsigned simd_match_quoted(struct simd_json_scan *scan, simd_bytes bytes)
{
    unsigned escaped = scan->escaped;
    for (unsigned slashes = simd_match_equal(bytes, '\\') & ~escaped; slashes; slashes &= (slashes - 1) & ~escaped)
        escaped |= (slashes & -slashes) << 1;
    unsigned quoted = simd_match_equal(bytes, '"') & ~escaped;
    quoted ^= quoted << 1;
    quoted ^= quoted << 2;
    quoted ^= quoted << 4;
    quoted ^= quoted << 8;
    quoted = (quoted ^ -scan->quoted) & 0xffff;
    scan->quoted = quoted >> (SIMD_WIDTH - 1);
    scan->escaped = escaped >> SIMD_WIDTH;
    return quoted | (escaped & 0xffff);
}
