#include "runner/report/prometheus.h"

#include <stdlib.h>

#include "base/json.h"

#define PREFIX "spillway_"
#define HELP "# HELP " PREFIX

static const struct {
    const char *name;
    const char *help;
} families[GAUGE_COUNT] = {
    [GAUGE_ENDED] = {"last_run_timestamp_seconds", "When the last run ended."},
    [GAUGE_EXIT_CODE] = {"last_run_exit_code", "The last run's exit code."},
    [GAUGE_PARTIAL] = {"last_run_partial", "1 if the last run reached timeouts.run with rows left to send."},
    [GAUGE_DURATION] = {"last_run_duration_seconds", "How long the last run took."},
    [GAUGE_PHASES] = {"last_run_phase_seconds", "How long each phase of the last run took."},
    [GAUGE_READ] = {"last_run_read_rows", "Rows that the last run read."},
    [GAUGE_OUTCOMES] = {"last_run_rows", "Rows of the last run, by outcome."},
    [GAUGE_MALFORMED] = {"last_run_malformed_rows", "Documents of the last run that did not fit the projection."},
    [GAUGE_REQUESTS] = {"last_run_requests", "HTTP requests of the last run, by the response status."},
    [GAUGE_SUCCEEDED] = {"last_success_timestamp_seconds", "When a run last finished all of its work."},
    [GAUGE_LEDGER] = {"ledger_rows", "Rows that the destination holds, by the ledger."},
    [GAUGE_OWED] = {"owed_rows", "Rows that are rejected or in doubt, and will be sent again."},
    [GAUGE_REJECTED] = {"rejected_rows", "Rows that the destination still refuses."},
    [GAUGE_OFFSET_LAG] = {"lag_messages", "Messages of the stream that are not yet read."},
    [GAUGE_TIME_LAG] = {"lag_seconds", "How far behind the stream's end the last run stopped."},
    [GAUGE_CHANGE_EVENTS] = {"last_run_change_events", "Change log events that the last run decoded."},
    [GAUGE_CHANGED_KEYS] = {"last_run_changed_keys", "Keys that the change log named in the last run."},
    [GAUGE_DRIFT] = {"drift_rows", "Rows that differed in the last reconcile without a change log event."},
    [GAUGE_RETAINED_WAL] = {"retained_wal_bytes", "WAL that the source retains for the replication slot."},
};

static void put_label(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, "%s=\"", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buf_append_char(out, '\\');
        buf_append_char(out, (char)(*value == '\n' ? 'n' : *value));
    }
    buf_append_char(out, '"');
}

static void set_labeled_gauge(struct gauges *gauges, enum gauge gauge, const char *label, const char *label_value,
                              double value)
{
    struct buf *out = &gauges->samples[gauge];
    buf_printf(out, PREFIX "%s%s", families[gauge].name, buf_get_string(&gauges->labels));
    if (label) {
        buf_append_char(out, ',');
        put_label(out, label, label_value);
    }
    buf_printf(out, "} %.15g\n", value);
}

static void set_gauge(struct gauges *gauges, enum gauge gauge, double value)
{
    set_labeled_gauge(gauges, gauge, NULL, NULL, value);
}

static double truncate_to_microseconds(double seconds)
{
    return (double)(int64_t)(seconds * 1e6) / 1e6;
}

/* What the drivers added to the summary. */
static void measure_drivers(struct gauges *gauges, const struct summary *summary)
{
    static const struct {
        const char *counter;
        enum gauge gauge;
    } integers[] = {{"offsetLag", GAUGE_OFFSET_LAG},
                    {"changeEvents", GAUGE_CHANGE_EVENTS},
                    {"changedKeys", GAUGE_CHANGED_KEYS},
                    {"drift", GAUGE_DRIFT},
                    {"retainedWalBytes", GAUGE_RETAINED_WAL}};
    const struct counters *counters = &summary->counters;
    for (size_t i = 0; i < COUNT(integers); i++) {
        const struct counter *counter = counters_find(counters, integers[i].counter, NULL);
        if (counter)
            set_gauge(gauges, integers[i].gauge, (double)counter->value);
    }
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (strcmp(counter->name, "statuses") == 0 && *counter->label)
            set_labeled_gauge(gauges, GAUGE_REQUESTS, "status", counter->label, (double)counter->value);

        else if (strcmp(counter->name, "timeLagSeconds") == 0)
            set_gauge(gauges, GAUGE_TIME_LAG, truncate_to_microseconds(counter->seconds));
    }
    /* Without a sample, the counts of an earlier run would remain. */
    if (!counters_find(counters, "statuses", "none"))
        set_labeled_gauge(gauges, GAUGE_REQUESTS, "status", "none", 0);
}

static void measure_rows(struct gauges *gauges, const struct summary *summary)
{
    const struct {
        const char *name;
        int64_t count;
    } outcomes[] = {{"added", summary->sent[OP_ADD]},      {"changed", summary->sent[OP_CHANGE]},
                    {"removed", summary->sent[OP_REMOVE]}, {"unchanged", summary->unchanged},
                    {"adopted", summary->adopted},         {"rejected", summary->rejected}};
    for (size_t i = 0; i < COUNT(outcomes); i++)
        set_labeled_gauge(gauges, GAUGE_OUTCOMES, "outcome", outcomes[i].name, (double)outcomes[i].count);
    set_gauge(gauges, GAUGE_READ, (double)summary->read);
    set_gauge(gauges, GAUGE_MALFORMED, (double)summary->malformed);
    if (summary->has_ledger) {
        set_gauge(gauges, GAUGE_LEDGER, (double)summary->ledger_counts.rows);
        set_gauge(gauges, GAUGE_OWED, (double)summary->ledger_counts.retries);
        set_gauge(gauges, GAUGE_REJECTED, (double)summary->ledger_counts.rejected);
    }
}

void gauges_measure(struct gauges *gauges, const struct summary *summary, const struct error *err)
{
    buf_append_char(&gauges->labels, '{');
    put_label(&gauges->labels, "tenant", gauges->tenant);
    buf_append_char(&gauges->labels, ',');
    put_label(&gauges->labels, "model", gauges->model);
    buf_printf(&gauges->labels, ",shard=\"%d\"", gauges->shard);

    set_gauge(gauges, GAUGE_ENDED, (double)clock_get_wall_ms() / 1000);
    set_gauge(gauges, GAUGE_EXIT_CODE, summary_get_exit_status(summary, err));
    set_gauge(gauges, GAUGE_PARTIAL, summary->is_partial);
    set_gauge(gauges, GAUGE_DURATION, truncate_to_microseconds(clock_get_seconds() - summary->started));
    for (size_t i = 0; i < PHASE_COUNT; i++)
        set_labeled_gauge(gauges, GAUGE_PHASES, "phase", phase_names[i], truncate_to_microseconds(summary->phases[i]));
    if (summary->succeeded_ms)
        set_gauge(gauges, GAUGE_SUCCEEDED, (double)summary->succeeded_ms / 1000);
    measure_rows(gauges, summary);
    measure_drivers(gauges, summary);
}

void gauges_free(struct gauges *gauges)
{
    buf_free(&gauges->labels);
    for (size_t i = 0; i < GAUGE_COUNT; i++)
        buf_free(&gauges->samples[i]);
}

/* Removes `start` from the beginning of `text`. Returns false if `text` does not begin with it. */
static bool consume_prefix(struct span *text, struct span start)
{
    if (text->len < start.len || !span_equal((struct span){text->data, start.len}, start))
        return false;
    *text = (struct span){text->data + start.len, text->len - start.len};
    return true;
}

static void copy_previous_samples(struct buf *out, const struct gauges *gauges, size_t gauge, struct span old)
{
    struct unpack in = unpack_from_span(old);
    for (const char *end; in.remaining && (end = memchr(in.at, '\n', in.remaining));) {
        struct span line = unpack_bytes(&in, (size_t)(end + 1 - in.at));
        struct span rest = line;
        if (consume_prefix(&rest, span_from_string(PREFIX)) &&
            consume_prefix(&rest, span_from_string(families[gauge].name)) && *rest.data == '{' &&
            !(gauges->samples[gauge].len && consume_prefix(&rest, buf_get_span(&gauges->labels))))
            buf_append_span(out, line);
    }
}

void gauges_write_text(struct buf *out, const struct gauges *gauges, struct span old)
{
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        size_t before_head = out->len;
        buf_printf(out, HELP "%s %s\n# TYPE " PREFIX "%s gauge\n", families[i].name, families[i].help,
                   families[i].name);
        size_t before_samples = out->len;
        copy_previous_samples(out, gauges, i, old);
        buf_append_span(out, buf_get_span(&gauges->samples[i]));
        if (out->len == before_samples)
            out->len = before_head;
    }
}

bool gauges_is_own_text(struct span text)
{
    return !text.len || consume_prefix(&text, span_from_string(HELP));
}
