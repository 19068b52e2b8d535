#include "drivers/destination/http/results.h"

#include <stdlib.h>
#include <strings.h>

#include "drivers/destination/http/body_format.h"

#define NO_ROW SIZE_MAX

static bool is_set(yyjson_val *value)
{
    if (yyjson_is_raw(value))
        return json_get_int(value, 1) != 0;
    return yyjson_is_true(value) || ((yyjson_is_str(value) || yyjson_is_ctn(value)) && yyjson_get_len(value));
}

static bool is_true(yyjson_val *value)
{
    return yyjson_is_true(value) || json_get_int(value, 0) == 1 ||
           (yyjson_is_str(value) && strcasecmp(yyjson_get_str(value), "true") == 0);
}

static bool is_lookup(const struct results *results)
{
    return results->batch->route->kind == ENDPOINT_LOOKUPS;
}

static void index_correlation_ids(struct results *results)
{
    static const enum placeholder placeholders[] = {[CORRELATION_KEY] = PLACEHOLDER_KEY,
                                                    [CORRELATION_ID] = PLACEHOLDER_ID,
                                                    [CORRELATION_REMOTE_ID] = PLACEHOLDER_REMOTE_ID};
    const struct batch *batch = results->batch;
    struct buf *id = &batch->route->scratch;
    results->correlation_text.len = 0;
    for (size_t row = 0; row < batch->count; row++) {
        id->len = 0;
        route_write_placeholder_text(id, placeholders[results->config->correlation_id], &batch->changes[row]);
        pack_span(&results->correlation_text, buf_get_span(id));
    }
    name_set_clear(&results->correlation_ids);
    struct unpack ids = unpack_from_span(buf_get_span(&results->correlation_text));
    for (size_t row = 0; row < batch->count; row++)
        results->rows_by_id_index[name_set_add(&results->correlation_ids, unpack_span(&ids))] = row;
}

/* `reference` is a correlation id, or with `index`, a row's number. */
static size_t find_row(const struct results *results, yyjson_val *reference)
{
    size_t index = 0;
    if (results->config->index)
        return (size_t)json_get_int(reference, -1);
    if (!yyjson_is_str(reference) && !yyjson_is_raw(reference))
        return NO_ROW;
    bool is_found = name_set_find(&results->correlation_ids, json_get_span(reference), &index);
    return is_found ? results->rows_by_id_index[index] : NO_ROW;
}

static struct row_result classify_entry(const struct results_config *config, yyjson_val *entry, bool is_failure)
{
    struct row_result result = {.has_entry = true};
    yyjson_val *error = body_get_value(entry, config->error);
    yyjson_val *code = body_get_value(entry, config->code);
    int64_t status = json_get_int(code, 0);
    result.code = json_get_span(code);
    result.status = status >= 100 && status < 600 ? (long)status : 0;
    if (config->ok || config->error)
        is_failure |= is_set(error) || (config->ok && !is_true(body_get_value(entry, config->ok)));
    else if (config->code)
        is_failure |= result.status / 100 != 2;
    const struct action_rule *rule = code ? action_rule_find(&config->codes, result.code, span_from_string("")) : NULL;
    if (rule)
        result.action = rule->action;
    else if (is_failure)
        result.action = http_is_transient(result.status) ? ACTION_RETRY : ACTION_REJECT;
    if (result.action == ACTION_OK) {
        result.id = json_get_span(body_get_value(entry, config->id));
        return result;
    }
    result.reason = body_get_value(entry, config->reason);
    if (!result.reason)
        result.reason = is_set(error) && !yyjson_is_bool(error) ? error : entry;
    return result;
}

/* If a row has several entries, a failure overrides a success. */
static void assign_result(struct results *results, size_t row, const struct row_result *result, yyjson_val *entry)
{
    bool is_significant = is_lookup(results) || result->action != ACTION_OK;
    if (results->batch->count == 1 && is_significant)
        row = 0; /* the entry can only be about this row, however the API spells its key */
    if (row >= results->batch->count) {
        results->unmatched_entry = is_significant ? entry : results->unmatched_entry;
        return;
    }
    struct row_result *current = &results->rows[row];
    if (is_lookup(results) && current->id.len && result->id.len && !span_equal(current->id, result->id))
        *current = (struct row_result){true, ACTION_REJECT,
                                       .default_reason = "the lookup found several records with this key"};
    else if (!current->has_entry || result->action > current->action)
        *current = *result;
}

/* A search for one key may also return records with similar keys. An API may change a key's letter case. */
static bool is_other_key(const struct results *results, yyjson_val *key)
{
    if (!is_lookup(results) || results->batch->count > 1 || !results->config->error_key ||
        !(yyjson_is_str(key) || yyjson_is_raw(key)))
        return false;
    struct unpack ids = unpack_from_span(buf_get_span(&results->correlation_text));
    struct span expected = unpack_span(&ids);
    struct span found = json_get_span(key);
    return found.len != expected.len || (found.len && strncasecmp(found.data, expected.data, found.len) != 0);
}

static void read_entry(struct results *results, yyjson_val *entry, bool is_failure)
{
    const struct results_config *config = results->config;
    const char *reference_path = config->index ? config->index : is_failure ? config->error_key : config->key;
    const struct row_result result = classify_entry(config, entry, is_failure);
    yyjson_val *reference = body_get_value(entry, reference_path);
    if (is_lookup(results) && !is_failure && result.action == ACTION_OK && !result.id.len)
        results->parse_error = "an entry has nothing at results.id";
    if (result.id.len && is_other_key(results, reference)) {
        if (!results->rows[0].has_entry)
            results->rows[0] = (struct row_result){.action = ACTION_REJECT,
                                                   .default_reason = "the lookup found only a record with another key"};
    } else if (yyjson_arr_size(reference)) {
        yyjson_arr_iter references = yyjson_arr_iter_with(reference);
        while ((reference = yyjson_arr_iter_next(&references)))
            assign_result(results, find_row(results, reference), &result, entry);
    } else if (reference_path) {
        assign_result(results, find_row(results, reference), &result, entry);
    } else {
        assign_result(results, is_failure ? NO_ROW : results->item_count, &result, entry);
    }
    ++*(is_failure ? &results->error_count : &results->item_count);
}

static void read_list(struct results *results, yyjson_val *list, const char *path, bool is_failure)
{
    if (yyjson_is_arr(list)) {
        yyjson_arr_iter entries = yyjson_arr_iter_with(list);
        for (yyjson_val *entry; (entry = yyjson_arr_iter_next(&entries));)
            read_entry(results, entry, is_failure);
        return;
    }
    if (!list || (is_failure && !is_set(list)))
        return;
    /* NDJSON with one line is parsed as an object. */
    bool is_single_line = strcmp(path, ".") == 0 && yyjson_is_obj(list);
    if (is_single_line || (results->batch->count == 1 && (is_failure || yyjson_is_obj(list))))
        read_entry(results, list, is_failure);
    else
        results->parse_error = "what it has at results.items or results.errors is not a list";
}

static bool is_batch_result(const struct results *results, yyjson_val *root)
{
    const struct results_config *config = results->config;
    return config->has_default_items && !config->error_key && !config->index && !config->id &&
           (config->ok || config->error || config->code) && yyjson_is_obj(root) && results->batch->count > 1;
}

static void read_batch_result(struct results *results, yyjson_val *root)
{
    const struct row_result result = classify_entry(results->config, root, false);
    results->has_batch_result = true;
    results->unmatched_entry = result.action == ACTION_REJECT ? root : NULL;
    for (size_t row = 0; row < results->batch->count; row++)
        results->rows[row] = result;
}

static void free_docs(struct results *results)
{
    while (results->doc_count)
        yyjson_doc_free(results->docs[--results->doc_count]);
    free((void *)results->docs);
    results->docs = NULL;
}

void results_begin(struct results *results, const struct results_config *config, const struct batch *batch,
                   bool is_partial)
{
    if (batch->count > results->capacity) {
        results->capacity = batch->count;
        results->rows = mem_resize(results->rows, batch->count * sizeof(*results->rows));
        results->rows_by_id_index = mem_resize(results->rows_by_id_index, batch->count * sizeof(size_t));
    }
    memset(results->rows, 0, batch->count * sizeof(*results->rows));
    free_docs(results);
    results->batch = batch;
    results->config = config;
    results->is_partial = is_partial;
    results->is_ambiguous = results->has_items = results->has_batch_result = false;
    results->item_count = results->error_count = 0;
    results->unmatched_entry = NULL;
    results->parse_error = NULL;
    if (config->error_key)
        index_correlation_ids(results);
}

void results_add_response(struct results *results, enum results_part part, long status, struct span body, bool is_csv)
{
    const struct results_config *config = results->config;
    const char *items_path = part & RESULTS_ITEMS ? config->items : NULL;
    const char *errors_path = part & RESULTS_ERRORS ? config->errors : NULL;
    enum response_format format = (enum response_format)config->format;
    yyjson_doc *doc =
        body_parse_response(body, format == RESPONSE_FORMAT_AUTO && is_csv ? RESPONSE_FORMAT_CSV : format);
    if (!doc || body.len > HTTP_RESPONSE_MAX) {
        if (status == 204 && results->is_partial && !is_lookup(results))
            results->has_items = true; /* an empty list */
        else if (status != 204 || items_path)
            results->parse_error =
                body.len > HTTP_RESPONSE_MAX ? "it is larger than 16 MiB" : "it is not JSON, NDJSON or CSV";
        yyjson_doc_free(doc);
        return;
    }
    results->docs = mem_grow((void *)results->docs, results->doc_count, sizeof(yyjson_doc *));
    results->docs[results->doc_count++] = doc;
    yyjson_val *root = yyjson_doc_get_root(doc);
    if (is_batch_result(results, root)) {
        read_batch_result(results, root);
        return;
    }
    yyjson_val *items = body_get_value(root, items_path);
    results->has_items |= items != NULL;
    read_list(results, items, items_path, false);
    read_list(results, body_get_value(root, errors_path), errors_path, true);
    if (!config->items && (!yyjson_is_ctn(root) || (status == 207 && !results->error_count)))
        results->parse_error = "it has no list at results.errors";
}

/* Where every row should have an entry, a row without one was not applied. */
static void reject_rows_without_entry(struct results *results)
{
    size_t row_count = results->batch->count;
    size_t missing_count = 0;
    for (size_t i = 0; i < row_count; i++) {
        if (results->rows[i].has_entry)
            continue;
        results->rows[i] = (struct row_result){.action = ACTION_REJECT,
                                               .reason = results->unmatched_entry,
                                               .default_reason = "the response has no result for this row"};
        missing_count++;
    }
    results->is_ambiguous = results->unmatched_entry && (!missing_count || missing_count == row_count);
    if (!results->unmatched_entry && missing_count > 1 && missing_count == row_count)
        results->parse_error = "it names none of the rows that were sent";
}

void results_finish(struct results *results)
{
    const struct results_config *config = results->config;
    size_t row_count = results->batch->count;
    results->is_ambiguous = results->unmatched_entry != NULL;
    if (!config->items || results->has_batch_result || results->parse_error)
        return;
    bool is_positional = !config->key && !config->index;
    if (!results->has_items && (is_lookup(results) || (!results->error_count && row_count > 1)))
        results->parse_error = "it has no list at results.items";
    else if (is_positional && results->item_count != row_count && (results->item_count || row_count > 1))
        results->parse_error = "the list at results.items does not have one entry for each row";
    else if (!results->is_partial)
        reject_rows_without_entry(results);
}

void results_free(struct results *results)
{
    free_docs(results);
    buf_free(&results->correlation_text);
    name_set_free(&results->correlation_ids);
    free(results->rows);
    free(results->rows_by_id_index);
}
