#include "base/counters.h"

#include <stdlib.h>

#include "base/json.h"

static bool has_name(const struct counter *counter, const char *name)
{
    return strcmp(counter->name, name) == 0;
}

const struct counter *counters_find(const struct counters *counters, const char *name, const char *label)
{
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (has_name(counter, name) && span_equal(span_from_string(counter->label), span_from_string(label)))
            return counter;
    }
    return NULL;
}

static struct counter *get_counter(struct counters *counters, const char *name, const char *label,
                                   enum counter_type type)
{
    const struct counter *existing = counters_find(counters, name, label);
    if (existing)
        return &counters->items[existing - counters->items];
    counters->items = mem_grow(counters->items, counters->count, sizeof(*counters->items));
    struct counter *counter = &counters->items[counters->count++];
    *counter = (struct counter){.name = pool_copy_string(&counters->pool, name),
                                .label = label ? pool_copy_string(&counters->pool, label) : NULL,
                                .type = type};
    return counter;
}

void counters_add(struct counters *counters, const char *name, const char *label, int64_t value)
{
    get_counter(counters, name, label, COUNTER_INT)->value += value;
}

void counters_set_int(struct counters *counters, const char *name, int64_t value)
{
    get_counter(counters, name, NULL, COUNTER_INT)->value = value;
}

void counters_set_seconds(struct counters *counters, const char *name, double seconds)
{
    get_counter(counters, name, NULL, COUNTER_SECONDS)->seconds = seconds;
}

void counters_set_text(struct counters *counters, const char *name, const char *text)
{
    get_counter(counters, name, NULL, COUNTER_TEXT)->text = pool_copy_string(&counters->pool, text);
}

void counters_add_to_set(struct counters *counters, const char *name, const char *text)
{
    get_counter(counters, name, text, COUNTER_TEXT_SET);
}

void counters_declare_object(struct counters *counters, const char *name)
{
    get_counter(counters, name, "", COUNTER_INT);
}

/* Writes every counter from index `first` on that shares its name, as one array or object. */
static void write_collection(struct buf *out, const struct counters *counters, size_t first)
{
    const char *name = counters->items[first].name;
    bool is_set = counters->items[first].type == COUNTER_TEXT_SET;
    json_write_key(out, name);
    buf_append_char(out, is_set ? '[' : '{');
    for (size_t i = first; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (!has_name(counter, name) || !*counter->label)
            continue;
        if (is_set) {
            json_write_comma(out);
            json_write_message(out, counter->label);
        } else {
            json_put_int(out, counter->label, counter->value);
        }
    }
    buf_append_char(out, is_set ? ']' : '}');
}

void counters_write_json(struct buf *out, const struct counters *counters)
{
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        size_t first = 0;
        while (!has_name(&counters->items[first], counter->name))
            first++;
        if (first < i)
            continue;
        if (counter->label)
            write_collection(out, counters, i);
        else if (counter->type == COUNTER_INT)
            json_put_int(out, counter->name, counter->value);
        else if (counter->type == COUNTER_SECONDS)
            json_put_seconds(out, counter->name, counter->seconds);
        else
            json_put_text(out, counter->name, counter->text);
    }
}

void counters_free(struct counters *counters)
{
    pool_free(&counters->pool);
    free(counters->items);
    *counters = (struct counters){0};
}
