/* An API for bench/cases/http.sh that takes NDJSON. It prints its URL, and a request's query says how to answer:
 *   results=1     with an entry for each line
 *   latency=MS    after so long
 *   rate=N        429 if N others came in the last second
 *   poison=TEXT   400 if the body holds it
 *   workers=N     only N requests are served at a time
 * Each response has a job id, and GET /jobs/ID says that the job is done 100 ms later.
 * Any other GET returns the counts since the last one. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/server.h"

#define RATE_MAX 4096
#define WORKERS_MAX 64
#define JOB_MS 100

struct counts {
    long requests;
    long rows;
    long throttled;
    int64_t first_ms;
    int64_t last_ms;
    int64_t arrivals[RATE_MAX];
    int64_t worker_free_ms[WORKERS_MAX];
    long latency_histogram[RATE_MAX]; /* by millisecond */
};

static long get_query_number(const struct request *request, const char *name)
{
    const char *text = request_get_query(request, name);
    return text ? strtol(text, NULL, 10) : 0;
}

static void count_rows(const struct request *request, struct response *response, struct counts *counts)
{
    bool results = request_get_query(request, "results");
    const char *end = request->body.data + request->body.len;
    /* The job's id is the time at which it is done; the fraction makes it unique. */
    buf_printf(&response->body, "{\"job\":\"%lld.%ld\",\"items\":[", (long long)request->at_ms + JOB_MS,
               counts->requests);
    for (const char *at = request->body.data; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
        counts->rows++;
        if (!results)
            continue;
        buf_append_text(&response->body, "{\"status\":201,\"error\":null,\"id\":\"003A");
        buf_append_digits(&response->body, (uint64_t)counts->rows, 14);
        buf_append_text(&response->body, at + 1 < end ? "\"}," : "\"}");
    }
    buf_append_text(&response->body, "]}");
}

/* Returns the time that the request waits for the least busy of `worker_count` workers, plus `latency_ms`. */
static int assign_worker(struct counts *counts, long worker_count, int64_t now_ms, int latency_ms)
{
    int64_t *free_ms = counts->worker_free_ms;
    for (long i = 1; i < MIN(worker_count, WORKERS_MAX); i++)
        free_ms = counts->worker_free_ms[i] < *free_ms ? &counts->worker_free_ms[i] : free_ms;
    *free_ms = MAX(*free_ms, now_ms) + latency_ms;
    return (int)(*free_ms - now_ms);
}

static int get_median_latency_ms(const struct counts *counts)
{
    int latency_ms = 0;
    for (long count = 0; (count += counts->latency_histogram[latency_ms]) < counts->requests / 2;)
        latency_ms++;
    return latency_ms;
}

static void handle_request(const struct request *request, struct response *response, void *context)
{
    struct counts *counts = context;
    if (strncmp(request->path, "/jobs/", 6) == 0) {
        bool is_done = request->at_ms >= strtoll(request->path + 6, NULL, 10);
        response_set_json(response, 200, "{\"status\":\"%s\"}", is_done ? "done" : "running");
        return;
    }
    if (strcmp(request->method, "GET") == 0) {
        response_set_json(response, 200, "{\"requests\":%ld,\"rows\":%ld,\"throttled\":%ld,\"ms\":%lld,\"median\":%d}",
                          counts->requests, counts->rows, counts->throttled,
                          (long long)(counts->last_ms - counts->first_ms), get_median_latency_ms(counts));
        memset(counts, 0, sizeof(*counts));
        return;
    }
    long rate = MIN(get_query_number(request, "rate"), RATE_MAX);
    const char *poison = request_get_query(request, "poison");
    response->delay_ms = (int)get_query_number(request, "latency");
    if (get_query_number(request, "workers"))
        response->delay_ms =
            assign_worker(counts, get_query_number(request, "workers"), request->at_ms, response->delay_ms);
    counts->latency_histogram[MIN(response->delay_ms, RATE_MAX - 1)]++;
    counts->first_ms = counts->requests ? counts->first_ms : request->at_ms;
    counts->last_ms = request->at_ms + response->delay_ms;
    if (rate && counts->requests >= rate && request->at_ms - counts->arrivals[counts->requests % rate] < 1000) {
        response->status = 429;
        counts->throttled++;
    } else if (poison && strstr(request->body.data, poison)) {
        response->status = 400;
    } else {
        count_rows(request, response, counts);
    }
    counts->arrivals[rate ? counts->requests % rate : 0] = request->at_ms;
    counts->requests++;
}

int main(void)
{
    static struct counts counts;
    if (puts(server_get_url(server_start((struct server_options){.handler = handle_request, .context = &counts}))) <
            0 ||
        fflush(stdout))
        return 1;
    return pause();
}
