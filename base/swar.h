/* SIMD within a register: eight bytes of text in a uint64_t, with the first in the low byte. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define SWAR_ONES 0x0101010101010101ULL

static inline void swar_store(char *bytes, uint64_t word)
{
    word = htole64(word);
    memcpy(bytes, &word, sizeof(word));
}
