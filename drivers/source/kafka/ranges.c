#include "drivers/source/kafka/ranges.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"

/* Each array is indexed by partition. */
struct partition_offsets {
    int64_t *low, *high, *start, *end;
};

/* The high watermark is fetched first, so that a message that arrives meanwhile is outside the range. */
static struct error *fetch_offsets(struct partition_offsets *offsets, struct pool *pool, struct cluster *cluster,
                                   bool first_run)
{
    const struct kafka_config *config = cluster->config;
    size_t size = (size_t)cluster->partitions * sizeof(int64_t);
    offsets->start = offsets->low = pool_new(pool, size);
    offsets->end = offsets->high = pool_new(pool, size);
    struct error *err = cluster_fetch_offsets(cluster, RD_KAFKA_OFFSET_END, offsets->high);
    if (!err)
        err = cluster_fetch_offsets(cluster, RD_KAFKA_OFFSET_BEGINNING, offsets->low);
    if (first_run && config->start_at == RD_KAFKA_OFFSET_END)
        offsets->start = offsets->high;
    else if (!err && first_run && config->start_at != RD_KAFKA_OFFSET_BEGINNING)
        err = cluster_fetch_offsets(cluster, config->start_at, offsets->start = pool_new(pool, size));
    if (!err && config->end_at >= 0)
        err = cluster_fetch_offsets(cluster, config->end_at, offsets->end = pool_new(pool, size));
    return err;
}

/* A group has no offset for a partition that it never read, and a time has none if every message is older. */
static int64_t get_start_offset(const struct kafka_config *config, const struct partition_offsets *offsets,
                                int partition)
{
    if (offsets->start[partition] >= 0)
        return MIN(offsets->start[partition], MAX(offsets->high[partition], offsets->low[partition]));
    return config->start_at >= 0 ? offsets->high[partition] : offsets->low[partition];
}

static struct error *report_gap(const struct kafka_config *config, char *problem)
{
    struct error *err = NULL;
    if (config->on_gap == GAP_SKIP)
        log_warn("%s: resuming from the earliest message", problem);
    else
        err = error_new(ERROR_SOURCE, RETRY_NEVER,
                        "set source.onGap: skip to resume from the earliest message, or run spillway reset to begin "
                        "again at source.start",
                        "%s", problem);
    free(problem);
    return err;
}

static struct error *assign_ranges(struct ranges *ranges, const struct kafka_config *config,
                                   const struct partition_offsets *offsets, const struct scan *scan, bool first_run)
{
    int ahead = -1, behind = -1;
    for (int i = 0; i < ranges->count; i++) {
        struct range *range = &ranges->items[i];
        struct offset *saved = position_get_offset(&ranges->position, (size_t)i);
        if (first_run)
            *saved = (struct offset){OFFSET_ESTIMATED, get_start_offset(config, offsets, i)};
        if (i % scan->shards != scan->shard)
            continue;
        int64_t low = offsets->low[i];
        int64_t high = MAX(offsets->high[i], low);
        int64_t first = saved->kind == OFFSET_UNKNOWN ? low : saved->next;
        ranges->skipped += MAX(low - first, 0);
        behind = first < low && behind < 0 ? i : behind;
        ahead = first > high ? i : ahead;
        first = first < low || first > high ? low : first;
        *range =
            (struct range){true, first, offsets->end[i] < 0 ? high : MIN(offsets->end[i], high), high, .next = first};
    }
    struct error *err = NULL;
    if (behind >= 0)
        err = report_gap(config, mem_printf("%lld messages of topic \"%s\" were lost to retention before they were "
                                            "read, the first of them in partition %d",
                                            (long long)ranges->skipped, config->topic, behind));
    if (!err && ahead >= 0)
        err = report_gap(config, mem_printf("partition %d of topic \"%s\" ends before its saved offset, so it has been "
                                            "truncated or recreated",
                                            ahead, config->topic));
    return err;
}

struct error *ranges_choose(struct ranges *ranges, struct cluster *cluster, const struct scan *scan)
{
    const struct kafka_config *config = cluster->config;
    struct position *position = &ranges->position;
    ranges->count = cluster->partitions;
    ranges->items = mem_new((size_t)ranges->count * sizeof(*ranges->items));
    text_encode_percent(&ranges->cluster_name, span_from_string(cluster->id));
    position_parse(position, scan->position);

    struct span name = buf_get_span(&ranges->cluster_name);
    bool first_run = !span_equal(position->topic, span_from_string(config->topic));
    bool moved = !first_run && name.len && position->cluster.len && !span_equal(position->cluster, name);
    struct error *err =
        moved ? report_gap(config, mem_copy_string("the saved offsets are those of another Kafka cluster")) : NULL;
    if (first_run || moved)
        position_free(position);
    position->topic = span_from_string(config->topic);
    position->cluster = name.len ? name : position->cluster;

    struct pool pool = {0};
    struct partition_offsets offsets = {0};
    if (!err && !(err = fetch_offsets(&offsets, &pool, cluster, first_run)))
        err = assign_ranges(ranges, config, &offsets, scan, first_run);
    pool_free(&pool);
    return err;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    position_free(&ranges->position);
    buf_free(&ranges->cluster_name);
}
