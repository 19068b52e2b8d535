/* A rate of N holds in every window if each request starts a full window after the Nth previous one arrived. Arrival
 * times are not known, but a request has arrived by the time its response has. */
#include "drivers/destination/http/rate_limiter.h"

#include "base/hash.h"
#include "base/shared_region.h"

#define REGION_OFFSET (SHARED_REGION_BYTES / 2) /* the token cache is below it */
#define SLOT_COUNT 15
#define TIMINGS_MAX 65536
#define TRANSIT_MAX_MS 500 /* the longest that a request is assumed to take to arrive */
#define MARGIN_PERCENT 2   /* of a window */

struct request_timing {
    int64_t start_ms;
    int64_t end_ms; /* 0 while it is in flight */
};

struct slot {
    uint64_t key; /* 0 if the slot is free */
    int64_t opened_ms;
    uint64_t started_count;
    int64_t paused_until_ms;
    int64_t min_latency_ms;                     /* -1 before the first response */
    double gap_ms;                              /* between starts, while the API throttles even within the rate */
    struct request_timing timings[TIMINGS_MAX]; /* a ring of the last `requests_per_window` requests */
};

_Static_assert(REGION_OFFSET + SLOT_COUNT * sizeof(struct slot) <= SHARED_REGION_BYTES, "the slots must fit");

static struct slot *lock_slot(const struct rate_limiter *limiter)
{
    struct slot *slots = (void *)((char *)shared_region_lock(limiter->region) + REGION_OFFSET);
    return &slots[limiter->slot_index];
}

static int64_t divide_rounding_up(int64_t dividend, int64_t divisor)
{
    return dividend / divisor + (dividend % divisor > 0);
}

/* Finds the slot for `key`, or takes the least recently opened one. */
static void claim_slot(struct rate_limiter *limiter, uint64_t key)
{
    struct slot *slots = lock_slot(limiter);
    struct slot *slot = slots;
    for (size_t i = 1; i < SLOT_COUNT && slot->key && slot->key != key; i++) {
        if (slots[i].key == key || slots[i].opened_ms < slot->opened_ms)
            slot = &slots[i];
    }
    if (slot->key != key) {
        memset(slot, 0, offsetof(struct slot, timings));
        slot->key = key;
        slot->min_latency_ms = -1;
    }
    slot->opened_ms = clock_get_ms();
    limiter->slot_index = (size_t)(slot - slots);
    shared_region_unlock(limiter->region);
}

struct rate_limiter rate_limiter_open(struct shared_region *region, const char *origin, const struct endpoint *endpoint,
                                      int shard_count)
{
    struct rate_limiter limiter = {.region = region};
    if (endpoint->rate_count) {
        int64_t shard_share = endpoint->rate_count / MAX(shard_count, 1);
        /* A rate with more than TIMINGS_MAX requests is applied over several shorter windows. */
        int64_t window_count = MAX(divide_rounding_up(shard_share, TIMINGS_MAX), 1);
        limiter.requests_per_window = (uint64_t)MAX(shard_share / window_count, 1);
        limiter.window_ms = divide_rounding_up(endpoint->rate_window_ms, window_count) *
                            (shard_share ? 1 : divide_rounding_up(shard_count, endpoint->rate_count));
    }
    uint64_t key = hash_combine_u64(hash_span(span_from_string(origin)), limiter.requests_per_window);
    claim_slot(&limiter, hash_combine_u64(key, (uint64_t)limiter.window_ms) | 1);
    return limiter;
}

/* Counting from the response would waste a slow API's latency in every window, so the least latency is subtracted. */
static int64_t estimate_arrival_ms(const struct rate_limiter *limiter, const struct slot *slot,
                                   const struct request_timing *timing, int64_t now_ms)
{
    int64_t return_trip_ms = MAX(0, slot->min_latency_ms - limiter->window_ms * MARGIN_PERCENT / 100);
    int64_t arrival_ms = (timing->end_ms ? timing->end_ms : now_ms) - return_trip_ms;
    return MIN(MAX(arrival_ms, timing->start_ms), timing->start_ms + TRANSIT_MAX_MS);
}

static int64_t get_ready_ms(const struct rate_limiter *limiter, const struct slot *slot, int64_t now_ms)
{
    uint64_t ring_size = limiter->requests_per_window;
    int64_t ready_ms = slot->paused_until_ms;
    if (!ring_size || !slot->started_count)
        return ready_ms;
    if (slot->gap_ms >= 1)
        ready_ms = MAX(ready_ms, slot->timings[(slot->started_count - 1) % ring_size].start_ms + (int64_t)slot->gap_ms);
    if (slot->started_count < ring_size)
        return ready_ms;
    int64_t arrival_ms = estimate_arrival_ms(limiter, slot, &slot->timings[slot->started_count % ring_size], now_ms);
    return MAX(ready_ms, arrival_ms + limiter->window_ms + 2); /* both clocks round to a millisecond */
}

int64_t rate_limiter_get_ready_ms(const struct rate_limiter *limiter, int64_t now_ms)
{
    int64_t ready_ms = get_ready_ms(limiter, lock_slot(limiter), now_ms);
    shared_region_unlock(limiter->region);
    return ready_ms;
}

bool rate_limiter_try_start(const struct rate_limiter *limiter, int64_t now_ms, uint64_t *request_index)
{
    struct slot *slot = lock_slot(limiter);
    bool is_ready = get_ready_ms(limiter, slot, now_ms) <= now_ms;
    *request_index = slot->started_count;
    if (is_ready && limiter->requests_per_window)
        slot->timings[slot->started_count++ % limiter->requests_per_window] = (struct request_timing){now_ms, 0};
    shared_region_unlock(limiter->region);
    return is_ready;
}

void rate_limiter_end(const struct rate_limiter *limiter, uint64_t request_index, int64_t now_ms)
{
    struct slot *slot = lock_slot(limiter);
    if (limiter->requests_per_window && slot->started_count - request_index <= limiter->requests_per_window) {
        struct request_timing *timing = &slot->timings[request_index % limiter->requests_per_window];
        timing->end_ms = now_ms;
        if (slot->min_latency_ms < 0 || now_ms - timing->start_ms < slot->min_latency_ms)
            slot->min_latency_ms = now_ms - timing->start_ms;
    }
    shared_region_unlock(limiter->region);
}

void rate_limiter_record_success(const struct rate_limiter *limiter)
{
    lock_slot(limiter)->gap_ms *= 0.95;
    shared_region_unlock(limiter->region);
}

void rate_limiter_record_throttle(const struct rate_limiter *limiter)
{
    if (!limiter->requests_per_window)
        return;
    double even_gap_ms = (double)limiter->window_ms / (double)limiter->requests_per_window;
    struct slot *slot = lock_slot(limiter);
    slot->gap_ms = MIN(MAX(2 * slot->gap_ms, even_gap_ms), 8 * even_gap_ms);
    shared_region_unlock(limiter->region);
}

void rate_limiter_pause(const struct rate_limiter *limiter, int64_t until_ms)
{
    struct slot *slot = lock_slot(limiter);
    slot->paused_until_ms = MAX(slot->paused_until_ms, until_ms);
    shared_region_unlock(limiter->region);
}

double rate_limiter_estimate_wait(const struct rate_limiter *limiter, uint64_t request_index)
{
    bool starts_window =
        limiter->requests_per_window && request_index && request_index % limiter->requests_per_window == 0;
    return starts_window ? (double)limiter->window_ms / 1000 : 0;
}
