/* Finds the models in Kubernetes manifests and in the values of the Helm chart. */
#pragma once

#include "base/yaml_node.h"

/* One of `model` and `files` is set. */
struct embedded_model {
    const struct node *model;    /* a map, or a scalar that holds YAML */
    const struct node *files;    /* a workspace: the text of each file by its name */
    const struct node *defaults; /* what the pod would merge below the model; may be NULL */
    bool lacks_namespace;        /* the default tenant is the release's namespace, which the file does not name */
};

struct kubernetes_search {
    struct pool *pool;
    struct diagnostics *diagnostics;
    void (*visit)(void *context, const struct embedded_model *model);
    void *context;
};

/* Whether `document` is a Kubernetes object or chart values, and so is no model itself. */
bool kubernetes_is_container(const struct node *document);

void kubernetes_find_models(const struct kubernetes_search *search, const struct node *documents);

/* Parses the YAML in `scalar` into a list of documents whose locations are those in the enclosing file. */
struct node *kubernetes_parse_text(struct pool *pool, const struct node *scalar, struct diagnostics *diagnostics);
