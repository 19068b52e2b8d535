/* Stored as four varints and the completed ranges, as pairs of varints. Each job follows as the empty range (0, 0),
 * its id and its ranges. */
#include "runner/ledger/delivery_progress.h"

#include <stdlib.h>

static size_t find_job(const struct delivery_progress *progress, struct span id)
{
    size_t index = 0;
    while (index < progress->job_count && !span_equal(buf_get_span(&progress->jobs[index].id), id))
        index++;
    return index;
}

struct submitted_job *delivery_progress_get_job(struct delivery_progress *progress, struct span id)
{
    size_t index = find_job(progress, id);
    if (index == progress->job_count) {
        progress->jobs = mem_resize(progress->jobs, ++progress->job_count * sizeof(*progress->jobs));
        progress->jobs[index] = (struct submitted_job){0};
        buf_set(&progress->jobs[index].id, id);
    }
    return &progress->jobs[index];
}

static void free_job(struct submitted_job *job)
{
    buf_free(&job->id);
    sequence_set_free(&job->changes);
}

void delivery_progress_remove_job(struct delivery_progress *progress, struct span id)
{
    size_t index = find_job(progress, id);
    if (index == progress->job_count)
        return;
    struct submitted_job *job = &progress->jobs[index];
    free_job(job);
    memmove(job, job + 1, (--progress->job_count - index) * sizeof(*job));
}

static void pack_ranges(struct buf *out, const struct sequence_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        pack_varint(out, set->ranges[i].from);
        pack_varint(out, set->ranges[i].to);
    }
}

void delivery_progress_pack(struct buf *out, const struct delivery_progress *progress)
{
    pack_varint(out, progress->dispatched_end);
    pack_varint(out, progress->is_partial);
    pack_varint(out, progress->has_failed_delete);
    pack_varint(out, (uint64_t)progress->deferred_deletes_remaining);
    pack_ranges(out, &progress->completed);
    for (size_t i = 0; i < progress->job_count; i++) {
        pack_varint(out, 0);
        pack_varint(out, 0);
        pack_span(out, buf_get_span(&progress->jobs[i].id));
        pack_ranges(out, &progress->jobs[i].changes);
    }
}

bool delivery_progress_unpack(struct span bytes, struct delivery_progress *progress)
{
    struct unpack in = unpack_from_span(bytes);
    progress->dispatched_end = unpack_varint(&in);
    progress->is_partial = unpack_varint(&in);
    progress->has_failed_delete = unpack_varint(&in);
    progress->deferred_deletes_remaining = (int64_t)unpack_varint(&in);
    struct sequence_set *set = &progress->completed;
    while (in.remaining && !in.failed) {
        uint64_t from = unpack_varint(&in);
        uint64_t to = unpack_varint(&in);
        if (!from && !to)
            set = &delivery_progress_get_job(progress, unpack_span(&in))->changes;
        else if (from < to)
            sequence_set_add(set, from, to);
        else
            in.failed = true;
    }
    return !in.failed;
}

struct delivery_progress delivery_progress_copy(const struct delivery_progress *progress)
{
    struct delivery_progress copy = {0};
    struct buf bytes = {0};
    delivery_progress_pack(&bytes, progress);
    delivery_progress_unpack(buf_get_span(&bytes), &copy);
    buf_free(&bytes);
    return copy;
}

void delivery_progress_free(struct delivery_progress *progress)
{
    sequence_set_free(&progress->completed);
    for (size_t i = 0; i < progress->job_count; i++)
        free_job(&progress->jobs[i]);
    free(progress->jobs);
    *progress = (struct delivery_progress){0};
}
