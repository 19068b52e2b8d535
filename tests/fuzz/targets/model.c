/* A model file, read as `validate` reads it: offline, and without secrets. */
#include "runner/model/model.h"
#include "tests/fuzz/targets/fuzz.h"

void fuzz_model(struct span input)
{
    struct model model = {0};
    struct diagnostics diagnostics = {0};
    const struct node *documents = node_parse(&model.pool, "model.yaml", input, &diagnostics);
    struct node *root = model_get_document(documents, (struct source_location){"model.yaml", 0, 0}, &diagnostics);
    if (root)
        model_read(&model, root, NULL, 0, &diagnostics);
    if (fuzz_ok(diagnostics_to_error(&diagnostics)))
        must(model.name && model.source_section && model.destination_section);
    diagnostics_free(&diagnostics);
    model_free(&model);
}
