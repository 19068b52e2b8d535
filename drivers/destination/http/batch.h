/* The rows of one request, and the queue of batches that wait to be sent. */
#pragma once

#include "drivers/destination/http/route.h"

#define OPEN_BATCHES_MAX 16

struct batch_history {
    int64_t due_ms;
    int retry_count;
    int auth_rejection_count;
    struct failure_history failures;
    long deferred_status; /* a 403, 404 or 410 that has no outcome until there is more evidence; else 0 */
    bool has_failed_poll; /* the last request was for its job's status or results, and failed */
    bool needs_lookup;    /* it is a create in doubt, so its rows are looked up before they are sent again */
};

/* The request that a batch makes next. Without `job`, that is always JOB_SUBMIT. */
enum job_phase { JOB_SUBMIT, JOB_UPLOAD, JOB_START, JOB_POLL, JOB_READ_RESULTS, JOB_READ_ERRORS };

struct batch_job {
    enum job_phase phase;
    struct buf id;  /* the API's */
    struct buf url; /* of the next request, after JOB_SUBMIT */
    int64_t submitted_wall_ms;
    int poll_count;
    bool has_failed;
    struct buf failure_reason;
    struct buf result_pages; /* for each: a varint of enum results_part, a varint of is_csv, and the packed body */
    struct buf request_body; /* `job.create` or `job.start.body` */
};

struct batch_extent {
    size_t source_offset; /* in `sources` */
    size_t record_offset; /* in `body` */
    size_t record_len;
};

struct batch {
    struct batch *next;
    struct route *route;
    uint64_t signature; /* only changes with the same signature share a batch */
    struct change *changes;
    struct batch_extent *extents;
    size_t count;
    size_t capacity;
    struct buf sources; /* the bytes of the changes' spans */
    struct buf body;
    struct buf compressed_body; /* made when it is first sent */
    struct buf url;
    size_t list_len;   /* of the URL's list */
    size_t header_len; /* of the body's start, before the first record */
    char id[16];       /* Idempotency-Key and $batchId */
    struct batch_history history;
    struct buf deferred_response;
    struct batch_job job;
};

/* A zeroed queue is empty. */
struct batch_queue {
    struct batch *first;
    struct batch *open[OPEN_BATCHES_MAX]; /* being filled, oldest first */
    size_t open_count;
    struct batch *spare;
    size_t bytes; /* in all finished batches, including those in flight */
    struct buf scratch;
    struct buf filled_record;
};

/* Adds `change` to an open batch of `route`, which joins the queue when it is full. If the change cannot be sent, sets
 * `*reject_reason`, which is valid until the next call. `history` is NULL for a change on its first attempt; otherwise
 * the batch inherits it, and the caller must flush. */
struct error *batch_queue_add(struct batch_queue *queue, struct route *route, const struct change *change,
                              const struct batch_history *history, struct span *reject_reason);

void batch_queue_flush(struct batch_queue *queue);         /* every open batch joins the queue */
void batch_queue_flush_retries(struct batch_queue *queue); /* only those that inherited a history */
void batch_queue_push_front(struct batch_queue *queue, struct batch *batch);
void batch_queue_remove(struct batch_queue *queue, struct batch *batch);
void batch_queue_clear(struct batch_queue *queue); /* frees every batch in it */

/* To build a batch directly: start it, add each row, and finish it. Another `round` gives the same rows another id. */
struct batch *batch_start(struct batch_queue *queue, struct route *route, int round) NEVER_NULL;
void batch_copy_row(struct batch *batch, const struct batch *source, size_t row);
void batch_add_without_record(struct batch *batch, const struct change *change);
void batch_finish(struct batch_queue *queue, struct batch *batch);

void batch_release(struct batch_queue *queue, struct batch *batch); /* a finished one that is not in the queue */
