/* Renders the chart with the real Helm, and reads the result with the parser that a pod reads its model with. */
#pragma once

#include "base/yaml_node.h"
#include "tests/support/support.h"

#define CHART (SOURCE_DIR "/helm/spillway")
#define JOB "spec.jobTemplate.spec"
#define POD JOB ".template.spec"
#define CONTAINER POD ".containers.0"

/* As the release `sync` in the namespace `team`. Both fail the test if Helm does not do as their name says. */
const struct node *render_chart(const char *values) NEVER_NULL;
const char *get_render_error(const char *values) NEVER_NULL;

const char *
format_model_values(const char *keys) NEVER_NULL; /* values for a model `m` with these keys of an entry added */

const struct node *parse_documents(const char *yaml) NEVER_NULL; /* a list of its documents */
const struct node *find_object(const struct node *documents, const char *kind, size_t position);
const struct node *get_node(const struct node *node, const char *path);     /* "a.0.b"; NULL if absent */
const char *get_text(const struct node *node, const char *path) NEVER_NULL; /* a scalar; "[a, b]"; "{k: v}"; "(none)" */

const char *get_model_text(const struct node *documents, size_t position) NEVER_NULL; /* of the position ConfigMap */
const struct node *parse_model(const struct node *documents, size_t position) NEVER_NULL;
