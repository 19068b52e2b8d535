#include "drivers/format/parquet/schema.h"

#include "base/text.h"
#include "base/value.h"

#define DEPTH_MAX 100
#define ELEMENT_COUNT_MAX 50000

struct schema_parser {
    struct parquet_input *input;
    struct pool *pool;
    struct unpack in;
    size_t remaining_count;
    size_t leaf_count;
};

static bool is_repeated(const struct schema_node *node)
{
    return node->kind == SCHEMA_LIST && node->type.logical == LOGICAL_NONE;
}

/* The specification's backward-compatibility rules: whether the repeated field is the element, or only wraps it. */
static bool is_list_element(const struct schema_node *repeated, const char *list_name)
{
    size_t length = strlen(list_name);
    return repeated->kind != SCHEMA_STRUCT || repeated->child_count != 1 || is_repeated(repeated->children) ||
           strcmp(repeated->name, "array") == 0 ||
           (strncmp(repeated->name, list_name, length) == 0 && strcmp(repeated->name + length, "_tuple") == 0);
}

/* A group that is annotated as a list or a map has one repeated field, which it replaces. */
static void apply_annotation(struct schema_node *node)
{
    if (node->child_count != 1 || !is_repeated(node->children))
        return;
    struct schema_node *repeated = node->children->children;
    if (node->type.logical == LOGICAL_LIST) {
        node->kind = SCHEMA_LIST;
        node->children = is_list_element(repeated, node->name) ? repeated : repeated->children;
    } else if (node->type.logical == LOGICAL_MAP && repeated->kind == SCHEMA_STRUCT && repeated->child_count <= 2) {
        node->kind = repeated->child_count == 2 ? SCHEMA_MAP : SCHEMA_LIST; /* a map without values is its keys */
        node->children = repeated->children;
        node->child_count = repeated->child_count;
    }
}

static bool read_node(struct schema_parser *parser, const struct schema_node *parent, int depth,
                      struct schema_node *node)
{
    struct schema_element element = metadata_read_schema_element(&parser->in);
    if (parser->in.failed || !parser->remaining_count-- || (size_t)element.child_count > parser->remaining_count ||
        (parent && element.type.physical == PHYSICAL_GROUP && !element.child_count))
        return input_report_corrupt(parser->input, "its schema is invalid");
    if (!text_is_utf8(element.name) || memchr(element.name.data, '\0', element.name.len))
        return input_report_corrupt(parser->input, "a column's name is not valid UTF-8");
    if (depth > DEPTH_MAX)
        return input_report_limit(parser->input, "flatten the data before writing it",
                                  "its schema is nested more than %d levels deep", DEPTH_MAX);
    struct column named =
        column_new(parser->pool, pool_copy(parser->pool, element.name.data, element.name.len), TYPE_ANY);
    *node = (struct schema_node){.name = named.name, .label = named.label, .first_leaf = parser->leaf_count};
    struct schema_node *value = node;
    if (parent) {
        node->definition = parent->definition + (element.repetition == REPETITION_OPTIONAL);
        node->repetition = parent->repetition;
    }
    if (parent && element.repetition == REPETITION_REPEATED) {
        value = pool_new(parser->pool, sizeof(*value));
        *value = *node;
        value->definition++;
        value->repetition++;
        node->kind = SCHEMA_LIST;
        node->children = value;
        node->child_count = 1;
    }
    value->type = element.type;
    value->kind = parent && !element.child_count ? SCHEMA_LEAF : SCHEMA_STRUCT;
    value->child_count = (size_t)element.child_count;
    value->children = pool_new(parser->pool, value->child_count * sizeof(*value->children));
    parser->leaf_count += value->kind == SCHEMA_LEAF;
    for (size_t i = 0; i < value->child_count; i++) {
        if (!read_node(parser, value, depth + 1, &value->children[i]))
            return false;
    }
    node->leaf_count = value->leaf_count = parser->leaf_count - node->first_leaf;
    if (parent)
        apply_annotation(value);
    return true;
}

bool schema_read_tree(struct parquet_input *input, const struct file_metadata *metadata, struct pool *pool,
                      struct schema_node *root)
{
    struct schema_parser parser = {input, pool, metadata->schema, metadata->schema_element_count, 0};
    if (parser.remaining_count > ELEMENT_COUNT_MAX)
        return input_report_limit(input, "write fewer columns", "its schema has %zu fields, and the limit is %d",
                                  parser.remaining_count, ELEMENT_COUNT_MAX);
    return read_node(&parser, NULL, 0, root) &&
           (!parser.remaining_count || input_report_corrupt(input, "its schema has fields outside the root"));
}
