#include "runner/model/kubernetes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "runner/model/workspace.h"

struct node *kubernetes_parse_text(struct pool *pool, const struct node *scalar, struct diagnostics *diagnostics)
{
    /* Document markers count only at the start of a line, so text that has them cannot be indented. */
    bool has_markers = strncmp(scalar->text, "---", 3) == 0 || strstr(scalar->text, "\n---");
    struct buf yaml = {0};
    for (int line = !scalar->block_indent; line < scalar->location.line; line++)
        buf_append_char(&yaml, '\n');
    for (const char *at = scalar->text; *at;) {
        size_t len = strcspn(at, "\n");
        len += at[len] != '\0';
        buf_printf(&yaml, "%*s%.*s", has_markers ? 0 : scalar->block_indent, "", (int)len, at);
        at += len;
    }
    struct node *documents = node_parse(pool, scalar->location.file, buf_get_span(&yaml), diagnostics);
    buf_free(&yaml);
    return documents;
}

enum helm_reading { HELM_STRING, HELM_SAME_TEXT, HELM_OTHER_TEXT };

/* Returns how Helm, which parses YAML 1.1 and stores numbers as doubles, reads and rewrites the unquoted `text`. */
static enum helm_reading classify_plain_scalar(const char *text)
{
    static const char *const booleans[] = {"y", "n", "yes", "no", "on", "off", "true", "false"};
    for (size_t i = 0; i < COUNT(booleans); i++) {
        if (strcasecmp(text, booleans[i]) == 0)
            return strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ? HELM_SAME_TEXT : HELM_OTHER_TEXT;
    }
    if (!*text || !strchr("0123456789+-.", *text))
        return HELM_STRING;
    struct buf digits = {0};
    text_replace(&digits, span_from_string(text), "_", "");
    const char *start = buf_get_string(&digits);
    char *end = NULL;
    double value = strtod(start, &end);
    bool is_number = end != start && !*end && isfinite(value);
    bool has_radix = (strncmp(start, "0o", 2) == 0 || strncmp(start, "0b", 2) == 0) && start[2] &&
                     !start[2 + strspn(start + 2, "01234567")];
    digits.len = 0;
    if (is_number && value > -0x1p53 && value < 0x1p53 && value == (double)(int64_t)value)
        buf_append_int(&digits, (int64_t)value);
    else if (is_number)
        json_write_double(&digits, value);
    bool is_same = strcmp(buf_get_string(&digits), text) == 0;
    buf_free(&digits);
    return is_same ? HELM_SAME_TEXT : is_number || has_radix ? HELM_OTHER_TEXT : HELM_STRING;
}

/* The chart cannot tell 01234 from 668, so it refuses every number and boolean under these keys. */
static bool requires_strings(const char *name)
{
    static const char *const names[] = {"headers", "body", "record", "fields", "with", "password"};
    for (size_t i = 0; name && i < COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

static void check_map_scalars(const struct kubernetes_search *search, const struct node *node, bool is_string_required)
{
    if (!node)
        return;
    const char *hint = "quote it, or give the model as text with model: |";
    if (is_string_required && node->name && !isdigit((unsigned char)*node->name) && !node->is_key_quoted &&
        classify_plain_scalar(node->name) != HELM_STRING)
        diagnostics_add(search->diagnostics, node->key_location, hint, "Helm reads the unquoted key %s as a boolean",
                        node->name);
    is_string_required |= requires_strings(node->name);
    enum helm_reading reading = node->quoted ? HELM_STRING : classify_plain_scalar(node->text);
    if (reading == HELM_OTHER_TEXT || (reading == HELM_SAME_TEXT && is_string_required))
        diagnostics_add(search->diagnostics, node->location, hint,
                        "Helm reads this unquoted value as a number or a boolean, and does not keep its spelling");
    for (size_t i = 0; i < node->count; i++)
        check_map_scalars(search, node->items[i], is_string_required);
}

/* Returns the defaults that the chart sets for a model called `name` in `namespace`. Either may be NULL. */
static struct node *make_chart_defaults(struct pool *pool, struct source_location location, const char *name,
                                        const char *namespace)
{
    struct node *defaults = node_new_map(pool, location);
    if (name)
        node_set(pool, defaults, "name", node_new_string(pool, location, name));
    if (namespace) {
        struct node *state = node_new_map(pool, location);
        node_set(pool, state, "tenant", node_new_string(pool, location, namespace));
        node_set(pool, defaults, "state", state);
    }
    return defaults;
}

static void search_values(const struct kubernetes_search *search, const struct node *values, const char *namespace)
{
    const struct node *entries = node_get(values, "models");
    const struct node *shared = node_get(values, "defaults.model");
    check_map_scalars(search, shared, false);
    for (size_t i = 0; entries && i < entries->count; i++) {
        const struct node *entry = entries->items[i];
        struct embedded_model found = {
            .model = node_get(entry, "model"), .files = node_get(entry, "workspace"), .lacks_namespace = !namespace};
        found.defaults = node_apply_defaults(
            search->pool,
            make_chart_defaults(search->pool, entry->key_location, found.files ? NULL : entry->name, namespace),
            shared);
        if (found.model && found.model->kind == NODE_MAP)
            check_map_scalars(search, found.model, false);
        if (found.model || found.files)
            search->visit(search->context, &found);
    }
}

/* Returns the item of `list` whose value at `path` is `expected`, or NULL. */
static const struct node *find_item(const struct node *list, const char *path, const char *expected)
{
    for (size_t i = 0; list && expected && i < list->count; i++) {
        const char *text = node_get_text(list->items[i], path);
        if (text && strcmp(text, expected) == 0)
            return list->items[i];
    }
    return NULL;
}

/* Returns the value of SPILLWAY_DEFAULTS in the workload among `objects` that mounts `config_map`, or NULL. */
static const struct node *find_defaults_variable(const struct node *objects, const char *config_map)
{
    for (size_t i = 0; i < objects->count; i++) {
        const struct node *pod = node_get(objects->items[i], "spec.jobTemplate.spec.template.spec");
        pod = pod ? pod : node_get(objects->items[i], "spec.template.spec");
        const struct node *container = find_item(node_get(pod, "containers"), "name", "spillway");
        if (find_item(node_get(pod, "volumes"), "configMap.name", config_map))
            return node_get(find_item(node_get(container, "env"), "name", "SPILLWAY_DEFAULTS"), "value");
    }
    return NULL;
}

static const struct node *parse_defaults_variable(const struct kubernetes_search *search, const struct node *variable,
                                                  const char *namespace)
{
    struct buf unescaped = {0};
    struct buf text = {0};
    const char *reference = "${env:POD_NAMESPACE}";
    text_replace(&unescaped, span_from_string(variable->text), "$$", "$");
    text_replace(&text, buf_get_span(&unescaped), reference, namespace ? namespace : reference);
    buf_free(&unescaped);
    const struct node *documents = kubernetes_parse_text(
        search->pool, node_new_string(search->pool, variable->location, buf_move_to_pool(search->pool, &text)),
        search->diagnostics);
    return documents && documents->count ? documents->items[0] : NULL;
}

static void search_config_map(const struct kubernetes_search *search, const struct node *objects,
                              const struct node *object)
{
    const struct node *data = node_get(object, "data");
    struct embedded_model found = {.model = node_get_member(data, "model.yaml")};
    found.files = !found.model && node_get_member(data, WORKSPACE_FILE_NAME) ? data : NULL;
    if (!found.model && !found.files)
        return;
    const char *name = node_get_text(object, "metadata.name");
    const struct node *variable = find_defaults_variable(objects, name);
    found.defaults = node_apply_defaults(
        search->pool, make_chart_defaults(search->pool, object->location, found.files ? NULL : name, NULL),
        variable ? parse_defaults_variable(search, variable, node_get_text(object, "metadata.namespace")) : NULL);
    search->visit(search->context, &found);
}

static bool is_values(const struct node *document)
{
    return node_get_member(document, "models") && !node_get_member(document, "source");
}

bool kubernetes_is_container(const struct node *document)
{
    return (node_get(document, "apiVersion") && node_get(document, "kind")) || is_values(document);
}

void kubernetes_find_models(const struct kubernetes_search *search, const struct node *documents)
{
    for (size_t i = 0; i < documents->count; i++) {
        const struct node *document = documents->items[i];
        const struct node *items = node_get(document, "items");
        const char *flux_namespace = node_get_text(document, "spec.targetNamespace");
        if (is_values(document))
            search_values(search, document, NULL);
        search_config_map(search, documents, document);
        search_values(search, node_get(document, "spec.values"),
                      flux_namespace ? flux_namespace : node_get_text(document, "metadata.namespace"));
        search_values(search, node_get(document, "spec.source.helm.valuesObject"),
                      node_get_text(document, "spec.destination.namespace")); /* Argo CD */
        if (items)
            kubernetes_find_models(search, items);
    }
}
