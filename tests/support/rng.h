/* Seeded random numbers (SplitMix64). Set SEED to try other cases. */
#pragma once

#include "tests/support/test_context.h"

struct rng {
    uint64_t state;
};

/* `stream` keeps the tests that share a seed apart. */
static inline struct rng rng_new(uint64_t stream)
{
    return (struct rng){((uint64_t)get_env_int("SEED", 1) << 32) + stream};
}

static inline uint64_t rng_next(struct rng *rng)
{
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static inline int rng_below(struct rng *rng, int bound)
{
    return (int)(rng_next(rng) % (uint64_t)bound);
}

static inline bool rng_percent(struct rng *rng, int percent)
{
    return rng_below(rng, 100) < percent;
}
