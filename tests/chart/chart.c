#include "tests/chart/chart.h"

static struct process *run_helm_template(const char *values)
{
    return run_command("helm", "template", "sync", CHART, "--namespace", "team", "--values",
                       write_test_file("values.yaml", "%s", values));
}

const struct node *render_chart(const char *values)
{
    return parse_documents(assert_exit(run_helm_template(values), 0)->out);
}

const char *get_render_error(const char *values)
{
    return assert_exit(run_helm_template(values), 1)->err;
}

const char *format_model_values(const char *keys)
{
    return format_text("models: {m: {model: {query: SELECT 1}, %s}}\n", keys);
}

const struct node *parse_documents(const char *yaml)
{
    static struct pool pool;
    struct diagnostics diagnostics = {0};
    const struct node *documents = node_parse(&pool, "rendered", span_from_string(yaml), &diagnostics);
    check(documents && !diagnostics.count, "%s in:\n%s", diagnostics.count ? diagnostics.items[0].message : "no YAML",
          yaml);
    return documents;
}

const struct node *find_object(const struct node *documents, const char *kind, size_t position)
{
    for (size_t i = 0; i < documents->count; i++) {
        if (strcmp(get_text(documents->items[i], "kind"), kind) == 0 && position-- == 0)
            return documents->items[i];
    }
    return NULL;
}

const struct node *get_node(const struct node *node, const char *path)
{
    while (node && *path) {
        size_t len = strcspn(path, ".");
        const char *step = copy_to_test_pool((struct span){path, len});
        size_t index = strtoul(step, NULL, 10);
        if (node->kind == NODE_LIST)
            node = index < node->count ? node->items[index] : NULL;
        else
            node = node_get_member(node, step);
        path += len + (path[len] == '.');
    }
    return node;
}

const char *get_text(const struct node *node, const char *path)
{
    node = get_node(node, path);
    if (!node || node->kind == NODE_SCALAR)
        return node ? node->text : "(none)";
    bool map = node->kind == NODE_MAP;
    const char *text = "";
    for (size_t i = 0; i < node->count; i++) {
        const struct node *item = node->items[i];
        text = format_text("%s%s%s%s", text, i ? ", " : "", map ? format_text("%s: ", item->name) : "",
                           get_text(item, ""));
    }
    return format_text(map ? "{%s}" : "[%s]", text);
}

const char *get_model_text(const struct node *documents, size_t position)
{
    const struct node *text =
        node_get_member(get_node(find_object(documents, "ConfigMap", position), "data"), "model.yaml");
    check(text, "there is no ConfigMap %zu with a model.yaml", position);
    return text->text;
}

const struct node *parse_model(const struct node *documents, size_t position)
{
    return parse_documents(get_model_text(documents, position))->items[0];
}
