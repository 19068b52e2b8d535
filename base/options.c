#include "base/options.h"

#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/url.h"

struct table_reader {
    struct options_reader *reader;
    const struct option_def *table;
    const char *prefix; /* the section, with its dot */
};

static struct source_location get_key_location(const struct node *node)
{
    if (!node)
        return (struct source_location){0};
    return node->name ? node->key_location : node->location;
}

void options_add_error(struct options_reader *reader, const struct node *map, const char *path, const char *hint,
                       const char *format, ...)
{
    const struct node *node = node_get(map, path);
    va_list values;
    va_start(values, format);
    char *message = mem_vprintf(format, values);
    va_end(values);
    diagnostics_add(reader->diagnostics, get_key_location(node ? node : map), hint, "%s", message);
    free(message);
}

const struct option_def *options_find(const struct option_def *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}
static bool is_under(const char *name, const char *path)
{
    size_t len = strlen(path);
    return strncmp(name, path, len) == 0 && name[len] == '.';
}

/* Looks among the keys beside `path` first, then for the same key at another depth. */
static const char *get_unknown_key_hint(const struct table_reader *table_reader, const char *parent, const char *key)
{
    struct pool *pool = table_reader->reader->pool;
    const char *nearest = NULL;
    const char *elsewhere = NULL;
    const char *last = "";
    if (strstr(key, NO_BREAK_SPACE))
        return NO_BREAK_HINT;
    struct buf siblings = {0};
    for (const struct option_def *def = table_reader->table; def->name; def++) {
        const char *dot = strrchr(def->name, '.');
        if (!elsewhere && (strcasecmp(dot ? dot + 1 : def->name, key) == 0 || strcmp(def->name, key) == 0))
            elsewhere = def->name;
        if (*parent && !is_under(def->name, parent))
            continue;
        const char *rest = def->name + strlen(parent) + (*parent != '\0');
        const char *sibling = pool_copy(pool, rest, strcspn(rest, "."));
        text_find_nearest(key, sibling, &nearest);
        if (strcmp(sibling, last) != 0)
            buf_printf(&siblings, "%s%s", siblings.len ? ", " : "", sibling);
        last = sibling;
    }
    const char *hint = pool_printf(pool, "check its indentation: the keys here are %s", buf_get_string(&siblings));
    if (elsewhere && !(nearest && strcasecmp(nearest, key) == 0))
        hint = pool_printf(pool, "did you mean %s%s? Each part of that is a key, indented under the one before",
                           table_reader->prefix, elsewhere);
    else if (nearest)
        hint = pool_printf(pool, "did you mean \"%s\"?", nearest);
    buf_free(&siblings);
    return hint;
}

static void check_keys(const struct table_reader *table_reader, const struct node *map, const char *parent)
{
    struct options_reader *reader = table_reader->reader;
    if (node_is_null(map))
        return;
    if (map->kind != NODE_MAP) {
        const char *name = pool_printf(reader->pool, "%s%s", table_reader->prefix, parent);
        diagnostics_add(reader->diagnostics, get_key_location(map),
                        get_unknown_key_hint(table_reader, parent, "\n\n\n\n"), "%.*s must be a map of keys",
                        (int)strlen(name) - (*name && !*parent), *name ? name : "the model ");
        return;
    }
    for (size_t i = 0; i < map->count; i++) {
        const struct node *member = map->items[i];
        const char *path = pool_printf(reader->pool, "%s%s%s", parent, *parent ? "." : "", member->name);
        bool exact = false;
        bool group = false;
        for (const struct option_def *def = table_reader->table; def->name && !strchr(member->name, '.'); def++) {
            exact |= strcmp(def->name, path) == 0;
            group |= is_under(def->name, path);
        }
        if (group && !exact)
            check_keys(table_reader, member, path);
        else if (!exact)
            diagnostics_add(reader->diagnostics, member->key_location,
                            get_unknown_key_hint(table_reader, parent, member->name), "unknown key \"%s%s\"",
                            table_reader->prefix, path);
    }
}

static const char *read_choice(struct pool *pool, const char *const *choices, const char *text, int *index)
{
    const char *all = "one of";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(choices[i], text) == 0) {
            *index = i;
            return NULL;
        }
        all = pool_printf(pool, "%s%s %s", all, i ? "," : "", choices[i]);
    }
    return all;
}

static const char *read_bool(struct pool *pool, const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    int index = 0;
    if (read_choice(pool, words, text, &index))
        return "true or false";
    *value = index % 2;
    return NULL;
}

static const char *read_percent(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    bool valid = end != text && strcmp(end + strspn(end, " "), "%") == 0 && *value >= 0 && *value <= 100;
    return valid ? NULL : "a share from 0% to 100%, with its % sign";
}

static const char *format_range_limit(struct pool *pool, const struct option_def *def, bool low)
{
    struct buf text = {0};
    buf_append_text(&text, low ? "at least " : "at most ");
    (def->type == OPT_DURATION ? text_format_duration
     : def->type == OPT_SIZE   ? text_format_size
                               : buf_append_int)(&text, low ? def->min : def->max);
    return buf_move_to_pool(pool, &text);
}

static const char *read_number(struct pool *pool, const struct option_def *def, const char *text, int64_t *value)
{
    if ((def->flags & OPT_NEVER) && strcasecmp(text, "never") == 0) {
        *value = OPTION_NEVER;
        return NULL;
    }
    if (def->type == OPT_INT && !text_to_int(span_from_string(text), value))
        return "an integer";
    if (def->type == OPT_DURATION && !text_to_duration(text, value))
        return "a duration with its unit, such as 90s, 10m, 2h or 7d";
    if (def->type == OPT_SIZE && !text_to_size(text, value))
        return "a size such as 500KB or 8GiB, or plain bytes";
    if (*value < def->min || (def->max && *value > def->max))
        return format_range_limit(pool, def, *value < def->min);
    return NULL;
}

static const char *read_names(struct pool *pool, const struct node *node, struct names *names)
{
    names->count = 0;
    names->items = pool_new(pool, (node->count + 1) * sizeof(const char *));
    for (size_t i = 0; i < (node->kind == NODE_SCALAR ? 1 : node->count); i++) {
        const struct node *item = node->kind == NODE_SCALAR ? node : node->items[i];
        if (node->kind == NODE_MAP || item->kind != NODE_SCALAR || !*item->text)
            return "a name, or a list of names such as [a, b]";
        for (size_t j = 0; j < i; j++) {
            if (strcmp(names->items[j], item->text) == 0)
                return "a list with each name once";
        }
        names->items[names->count++] = item->text;
    }
    return NULL;
}

/* Returns what was expected, if the value is not that. */
static const char *read_value(struct options_reader *reader, const struct option_def *def, const struct node *node,
                              void *field)
{
    if (def->type == OPT_NAMES)
        return read_names(reader->pool, node, field);
    if (def->type == OPT_MAP && node->kind != NODE_MAP)
        return "a map of keys";
    if (def->type == OPT_LIST && node->kind != NODE_LIST)
        return "a list";
    if (def->type == OPT_MAP || def->type == OPT_LIST || def->type == OPT_TREE) {
        *(const struct node **)field = node;
        return NULL;
    }
    if (node->kind != NODE_SCALAR)
        return "one value, in quotes if it starts with [ or {";
    if (def->type == OPT_STRING || def->type == OPT_PATH) {
        *(const char **)field =
            def->type == OPT_PATH
                ? file_resolve(reader->pool, node->directory ? node->directory : reader->directory, node->text)
                : node->text;
        return NULL;
    }
    if (node->is_unresolved)
        return NULL;
    if (def->type == OPT_BOOL)
        return read_bool(reader->pool, node->text, field);
    if (def->type == OPT_PERCENT)
        return read_percent(node->text, field);
    if (def->type == OPT_CHOICE)
        return read_choice(reader->pool, def->choices, node->text, field);
    return read_number(reader->pool, def, node->text, field);
}

static void register_secrets(const struct node *node)
{
    if (node->kind == NODE_SCALAR && !node->is_unresolved)
        secret_add(span_from_string(node->text));
    for (size_t i = 0; i < node->count; i++)
        register_secrets(node->items[i]);
}

/* Rotating a secret inside a URL leaves the hash unchanged, unless the secret contains the host and that changes. */
static uint64_t hash_url(uint64_t hash, const struct node *node)
{
    for (int filled = 0; filled < 2; filled++) {
        const char *url = filled ? node->text : node->redacted_text;
        const char *scheme_end = strstr(url, "://");
        const char *host = scheme_end ? scheme_end + 3 : url;
        const char *at = memrchr(host, '@', strcspn(host, "/?"));
        host = at ? at + 1 : host;
        size_t len = strlen(host);
        if (filled) /* only a web address keeps tokens in its path; elsewhere that is a database or a file */
            len = strcspn(host, strncasecmp(url, "http", 4) == 0 ? "/?" : "?");
        hash = hash_combine(hash, (struct span){host, len});
    }
    return hash;
}

static void add_to_fingerprints(struct options_reader *reader, const struct option_def *def, const struct node *node)
{
    if (def->flags & (OPT_SECRET | OPT_NO_FINGERPRINT))
        return;
    uint64_t hash = def->flags & OPT_URL ? hash_url(0, node) : node_hash(0, node);
    hash = hash_combine(hash, span_from_string(def->name));
    /* A sum, so that the order of a table's rows does not matter to stored state. */
    reader->config_hash += hash;
    reader->destination_scope_hash += def->flags & OPT_DESTINATION_SCOPE ? hash : 0;
    reader->destination_hash += def->flags & OPT_DESTINATION_IDENTITY ? hash : 0;
}

static const struct node *find_option_node(const struct option_def *def, const struct node *map, struct pool *pool)
{
    const char *dot = strrchr(def->name, '.');
    const struct node *parent = dot ? node_get(map, pool_copy(pool, def->name, (size_t)(dot - def->name))) : map;
    const struct node *node = node_get_member(parent, dot ? dot + 1 : def->name);
    /* A password may well be "null". */
    bool word_is_text = node && *node->text && (def->flags & OPT_SECRET) && def->type == OPT_STRING;
    return node_is_null(node) && !word_is_text ? NULL : node;
}

static void read_option(const struct table_reader *table_reader, const struct option_def *def, const struct node *map,
                        void *field)
{
    struct options_reader *reader = table_reader->reader;
    if (def->type == OPT_CHOICE)
        *(int *)field = -1;
    if (def->default_value) {
        struct node *default_node = pool_new(reader->pool, sizeof(*default_node));
        default_node->text = default_node->redacted_text = def->default_value;
        read_value(reader, def, default_node, field);
    }
    const struct node *node = find_option_node(def, map, reader->pool);
    if ((def->flags & OPT_REQUIRED) && (!node || (node->kind == NODE_SCALAR && !*node->text))) {
        diagnostics_add(reader->diagnostics, get_key_location(map), def->help, "%s%s is missing", table_reader->prefix,
                        def->name);
        return;
    }
    if (!node)
        return;
    if (def->flags & OPT_SECRET)
        register_secrets(node);
    if ((def->flags & OPT_URL) && !node->is_unresolved)
        secret_add_from_url(node->text);
    if ((def->flags & OPT_URL) && !node->is_unresolved && url_has_stray_at(node->text))
        diagnostics_add(reader->diagnostics, node->location,
                        "give the password as a key of its own, or percent-encode it: %40 for @, %2F for /, %23 for #",
                        "%s%s has an @ after its host", table_reader->prefix, def->name);
    add_to_fingerprints(reader, def, node);
    const char *expected = read_value(reader, def, node, field);
    if (!expected)
        return;
    const char *hint = pool_printf(reader->pool, "it must be %s", expected);
    if (node->kind == NODE_SCALAR)
        diagnostics_add(reader->diagnostics, node->location, hint, "%s%s cannot be \"%s\"", table_reader->prefix,
                        def->name, node->redacted_text);
    else
        diagnostics_add(reader->diagnostics, node->location, hint, "%s%s cannot be this %s", table_reader->prefix,
                        def->name, node->kind == NODE_MAP ? "map" : "list");
}

void options_read(struct options_reader *reader, const struct option_def *table, const struct node *map,
                  const char *section, void *target)
{
    const struct table_reader table_reader = {reader, table,
                                              pool_printf(reader->pool, "%s%s", section, *section ? "." : "")};
    for (const struct option_def *def = table; def->name; def++)
        read_option(&table_reader, def, map, (char *)target + def->offset);
    check_keys(&table_reader, map, "");
}
