/* The event loop that keeps a destination's requests in flight. */
#pragma once

#include "drivers/destination/http/pass.h"
#include "drivers/destination/http/transfer.h"

#define STATUS_LIMIT 600

struct sender {
    struct route routes[ENDPOINT_KIND_COUNT];
    struct pass pass;
    struct shared_region *own_region; /* if the runner provides no connection_state */
    CURLM *multi;
    struct transfer *transfers;
    size_t transfer_count;
    size_t in_flight_count;
    int64_t status_counts[STATUS_LIMIT]; /* since the last report; index 0 counts requests without a response */
};

/* Runs one pass. `job_id` is used only by PASS_RESUME_JOB. */
struct error *sender_run(struct sender *sender, enum pass_mode mode, struct change_stream *stream, struct span job_id);
struct error *sender_plan(struct sender *sender, struct change_stream *stream, struct destination_plan *plan);
void sender_close(struct sender *sender);
