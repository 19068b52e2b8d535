/* When the next request may start, under `rate` and Retry-After. The state is in shared memory, so it holds across
 * cycles, iterations and forked models. Times are on clock_get_ms. */
#pragma once

#include "drivers/destination/http/config.h"

/* A handle. Endpoints with the same origin and rate have the same state. */
struct rate_limiter {
    struct shared_region *region;
    size_t slot_index;
    uint64_t requests_per_window; /* 0 without a rate */
    int64_t window_ms;
};

struct rate_limiter rate_limiter_open(struct shared_region *region, const char *origin, const struct endpoint *endpoint,
                                      int shard_count);

int64_t rate_limiter_get_ready_ms(const struct rate_limiter *limiter, int64_t now_ms);

/* Counts a request and sets `*request_index`; or returns false if another process has used up the rate. */
bool rate_limiter_try_start(const struct rate_limiter *limiter, int64_t now_ms, uint64_t *request_index);
void rate_limiter_end(const struct rate_limiter *limiter, uint64_t request_index, int64_t now_ms);

void rate_limiter_record_success(const struct rate_limiter *limiter);
void rate_limiter_record_throttle(const struct rate_limiter *limiter);
void rate_limiter_pause(const struct rate_limiter *limiter, int64_t until_ms);

/* For `plan`: the seconds that the rate adds before request number `request_index`, counted from 0. */
double rate_limiter_estimate_wait(const struct rate_limiter *limiter, uint64_t request_index);
