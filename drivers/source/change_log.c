/* Offline validation of the model's `changes` section. */
#include "drivers/source/change_log.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "base/key.h"
#include "drivers/sql/sql.h"

#define SLOT_NAME_MAX 63
#define SLOT_STEM_MAX 40
#define SLOT_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static const struct option_def mapping_options[] = {
    {"column", OPT_NAMES, OPT_REQUIRED | OPT_NO_FINGERPRINT, offsetof(struct table_mapping, columns),
     .help = "The column, or columns, of this table whose old and new values identify the changed keys."},
    {"keys", OPT_STRING, OPT_NO_FINGERPRINT, offsetof(struct table_mapping, keys_query),
     .help = "A query that returns the `primaryKey`. `$1` is an array of the values of `column`."},
    {0},
};

/* The hash keeps the name unique although the stem is truncated and loses its punctuation. */
static const char *derive_slot_name(struct pool *pool, const char *tenant, const char *model)
{
    char *stem = pool_printf(pool, "%s_%s", tenant, model);
    for (char *at = stem; *at; at++)
        *at = strchr(SLOT_CHARACTERS, tolower((unsigned char)*at)) ? (char)tolower((unsigned char)*at) : '_';
    uint64_t hash = hash_combine(hash_span(span_from_string(tenant)), span_from_string(model));
    return pool_printf(pool, "spillway_%.*s_%08" PRIx32, SLOT_STEM_MAX, stem, (uint32_t)hash);
}

static void check_slot_name(struct options_reader *reader, const struct node *root, const char *slot)
{
    size_t len = strlen(slot);
    if (!node_get(root, "changes.slot")->is_unresolved &&
        (!len || len > SLOT_NAME_MAX || strspn(slot, SLOT_CHARACTERS) != len))
        options_add_error(reader, root, "changes.slot", "use 1 to 63 lower-case letters, digits and underscores",
                          "changes.slot is not a valid slot name");
}

static void check_keys_query(struct options_reader *reader, const struct node *entry, const char *path,
                             const struct source_driver *source, struct table_mapping *mapping)
{
    struct sql_check_result result = sql_check(source->dialect, mapping->keys_query);
    if (result.problem)
        options_add_error(reader, entry, "keys", result.hint, "%s.keys: %s", path, result.problem);
    else if (!strstr(mapping->keys_query, "$1"))
        options_add_error(reader, entry, "keys", "filter by the changed values, as in WHERE id = ANY($1)",
                          "%s.keys does not use $1", path);
    else
        mapping->keys_query = pool_copy(reader->pool, mapping->keys_query, result.len);
}

static void read_mapping(struct options_reader *reader, const struct node *entry,
                         const struct change_log_context *context, struct table_mapping *mapping)
{
    const char *path = pool_printf(reader->pool, "changes.tables.%s", entry->name);
    mapping->table = entry->name;
    if (strcmp(entry->text, "fullScan") == 0 || strcmp(entry->text, "ignore") == 0) {
        mapping->kind = entry->text[0] == 'f' ? MAPPING_FULL_SCAN : MAPPING_IGNORE;
        return;
    }
    struct node long_form = {.kind = NODE_MAP, .location = entry->key_location, .text = "", .redacted_text = ""};
    if (entry->kind != NODE_MAP) {
        node_set(reader->pool, &long_form, "column", entry);
        entry = &long_form;
    }
    options_read(reader, mapping_options, entry, path, mapping);
    mapping->kind = mapping->keys_query ? MAPPING_QUERY : MAPPING_COLUMNS;
    if (mapping->columns.count > KEY_PARTS_MAX)
        options_add_error(reader, entry, "column", "list fewer columns", "%s has %zu columns; the limit is %d", path,
                          mapping->columns.count, KEY_PARTS_MAX);
    else if (mapping->keys_query && context->source && context->source->dialect)
        check_keys_query(reader, entry, path, context->source, mapping);
    else if (!mapping->keys_query && mapping->columns.count && context->key_count &&
             mapping->columns.count != context->key_count)
        options_add_error(reader, entry, "column",
                          "list one column for each column of primaryKey, in the same order, or add a `keys` query",
                          "%s has %zu columns, but primaryKey has %zu", path, mapping->columns.count,
                          context->key_count);
}

static void check_model_supports_changes(struct options_reader *reader, const struct node *root,
                                         const struct change_log_context *context)
{
    if (context->source && !context->source->change_log)
        options_add_error(reader, root, "changes", "remove `changes`; a `cursor` narrows the reads of other sources",
                          "changes needs a PostgreSQL source, not %s", context->source->name);
    if (!context->key_count)
        options_add_error(reader, root, "changes", "add a primaryKey: the log reports which of its values changed",
                          "changes needs a primaryKey");
    if (node_get(root, "cursor"))
        options_add_error(reader, root, "changes", "remove `cursor`: the log already reports every change",
                          "changes and cursor cannot be used together");
}

void change_log_check_config(struct options_reader *reader, const struct node *root,
                             const struct change_log_context *context, struct change_log_config *config)
{
    config->is_enabled = node_get(root, "changes") != NULL;
    if (!config->is_enabled)
        return;
    check_model_supports_changes(reader, root, context);
    if (config->slot)
        check_slot_name(reader, root, config->slot);
    else if (context->tenant && context->model)
        config->slot = derive_slot_name(reader->pool, context->tenant, context->model);
    config->table_count = config->tables_section ? config->tables_section->count : 0;
    config->tables = pool_new(reader->pool, config->table_count * sizeof(*config->tables));
    for (size_t i = 0; i < config->table_count; i++)
        read_mapping(reader, config->tables_section->items[i], context, &config->tables[i]);
}
