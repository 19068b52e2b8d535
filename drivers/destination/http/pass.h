/* The state of one delivery pass. The modules that use it call only those below them in this list:
 *
 *   sender.c            the event loop
 *   response.c          decides what one response means for its batch
 *   job.c               advances a batch through an asynchronous job
 *   url_verification.c  whether a 404 is about the row or the URL
 *   outcome.c           retries, bisects or resolves a batch, and applies per-row results
 *   dispatch.c          routes a change into a batch, and reports outcomes to the runner */
#pragma once

#include "drivers/destination/http/results.h"

enum pass_mode {
    PASS_DELIVER,
    PASS_LOOK_UP,    /* only finds remote ids */
    PASS_RESUME_JOB, /* the changes have no records, so they cannot be sent again */
};

struct pass {
    enum pass_mode mode;
    const struct http_config *config;
    const struct destination_settings *settings;
    struct route *routes; /* indexed by enum endpoint_kind */
    struct change_stream *stream;
    struct batch_queue queue;
    struct results results;

    bool is_input_exhausted;
    bool is_deferred_limit_reached; /* so many batches are failing or deferred that no new one is made */
    bool is_stopping;               /* responses are still recorded, but nothing more is sent */
    uint64_t started_count;         /* of requests, since the destination was opened */
    int64_t failing_since_ms;       /* 0 if no request has failed since the last progress */
    int64_t next_warning_ms;
};
