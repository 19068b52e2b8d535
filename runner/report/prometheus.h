/* A run as Prometheus gauges, and their text format. */
#pragma once

#include "runner/report/summary.h"

enum gauge {
    GAUGE_ENDED,
    GAUGE_EXIT_CODE,
    GAUGE_PARTIAL,
    GAUGE_DURATION,
    GAUGE_PHASES,
    GAUGE_READ,
    GAUGE_OUTCOMES,
    GAUGE_MALFORMED,
    GAUGE_REQUESTS,
    GAUGE_SUCCEEDED,
    GAUGE_LEDGER,
    GAUGE_OWED,
    GAUGE_REJECTED,
    GAUGE_OFFSET_LAG,
    GAUGE_TIME_LAG,
    GAUGE_CHANGE_EVENTS,
    GAUGE_CHANGED_KEYS,
    GAUGE_DRIFT,
    GAUGE_RETAINED_WAL,
    GAUGE_COUNT,
};

/* The caller sets `tenant`, `model` and `shard`, and zeroes the other fields. */
struct gauges {
    const char *tenant;
    const char *model;
    int shard;

    struct buf labels;
    struct buf samples[GAUGE_COUNT]; /* lines; none for a gauge that the run could not measure */
};

void gauges_measure(struct gauges *gauges, const struct summary *summary, const struct error *err);
void gauges_free(struct gauges *gauges);

/* Appends `gauges` merged with `old`, a previous exposition. Samples of other models and shards are kept, as are those
 * of gauges that have no new sample. */
void gauges_write_text(struct buf *out, const struct gauges *gauges, struct span old);
bool gauges_is_own_text(struct span text); /* it is empty, or gauges_write_text wrote it */
