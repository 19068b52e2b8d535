/* Writes a tree with libyaml's emitter. */
#include <strings.h>
#include <yaml.h>

#include "base/yaml_node.h"

static int append_output(void *out, unsigned char *bytes, size_t len)
{
    buf_append(out, bytes, len);
    return 1;
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool is_quoted)
{
    yaml_scalar_style_t style = !is_quoted           ? YAML_PLAIN_SCALAR_STYLE
                                : strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                                                     : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    yaml_event_t event;
    if (yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, (int)strlen(text), 1, 1, style))
        yaml_emitter_emit(emitter, &event);
}

/* A YAML 1.1 parser, such as Helm's, reads some unquoted keys as booleans, numbers or null. */
static bool is_plain_key(const char *name)
{
    static const char *const reserved[] = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
    for (size_t i = 0; i < COUNT(reserved); i++) {
        if (strcasecmp(name, reserved[i]) == 0)
            return false;
    }
    return (*name >= 'a' && *name <= 'z') || (*name >= 'A' && *name <= 'Z');
}

static void emit_node(yaml_emitter_t *emitter, const struct node *node)
{
    if (node->kind == NODE_SCALAR) {
        emit_scalar(emitter, node->text, node->quoted);
        return;
    }
    yaml_event_t event;
    bool is_map = node->kind == NODE_MAP;
    if (is_map)
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    else
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
    yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; i < node->count; i++) {
        if (is_map)
            emit_scalar(emitter, node->items[i]->name, !is_plain_key(node->items[i]->name));
        emit_node(emitter, node->items[i]);
    }
    (is_map ? yaml_mapping_end_event_initialize : yaml_sequence_end_event_initialize)(&event);
    yaml_emitter_emit(emitter, &event);
}

void node_write_yaml(struct buf *out, const struct node *node)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(&emitter, &event);
    emit_node(&emitter, node);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_delete(&emitter);
}
