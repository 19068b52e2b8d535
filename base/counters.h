/* Named values that a driver adds to a run's summary and gauges. */
#pragma once

#include "base/buf.h"

enum counter_type { COUNTER_INT, COUNTER_SECONDS, COUNTER_TEXT, COUNTER_TEXT_SET };

struct counter {
    const char *name;  /* the summary's field */
    const char *label; /* the key within that field if it is an object, as "404" in "statuses"; else NULL */
    enum counter_type type;
    int64_t value;
    double seconds;
    const char *text;
};

/* A zeroed struct is empty. Names, labels and text are copied. */
struct counters {
    struct pool pool;
    struct counter *items;
    size_t count;
};

/* Adds `value` to the counter, which starts at 0. `label` may be NULL. */
void counters_add(struct counters *counters, const char *name, const char *label, int64_t value);

/* Each replaces the counter's previous value. */
void counters_set_int(struct counters *counters, const char *name, int64_t value);
void counters_set_seconds(struct counters *counters, const char *name, double seconds);
void counters_set_text(struct counters *counters, const char *name, const char *text);

/* Adds `text` to a set, which is written as a JSON array. An empty `text` only declares the set. */
void counters_add_to_set(struct counters *counters, const char *name, const char *text);

/* Declares an object that is written even if no counter with a label is added to it. */
void counters_declare_object(struct counters *counters, const char *name);

const struct counter *counters_find(const struct counters *counters, const char *name, const char *label);

/* Appends one member for each name to the JSON object being written. */
void counters_write_json(struct buf *out, const struct counters *counters);
void counters_free(struct counters *counters);
