#include "runner/commands/model_selection.h"

#include <unistd.h>

#include "base/cancel.h"
#include "base/json.h"
#include "base/log.h"
#include "runner/report/summary.h"

struct error *selection_load_unchecked(struct invocation *invocation, bool skips_queries)
{
    bool is_workspace = access(DEFAULT_MODEL, F_OK) != 0 && access(DEFAULT_MODEL_DIRECTORY, F_OK) == 0;
    const char *default_path = is_workspace ? DEFAULT_MODEL_DIRECTORY : DEFAULT_MODEL;
    struct catalog_request request = {.paths = {invocation->operands, invocation->operand_count},
                                      .selectors = invocation->flag_values[FLAG_SELECT],
                                      .tenant = invocation->flags[FLAG_TENANT],
                                      .secrets = invocation->flags[FLAG_SECRETS],
                                      .skips_queries = skips_queries};
    if (!request.paths.count)
        request.paths = (struct names){&default_path, 1};
    return catalog_load(&invocation->catalog, &request);
}

struct error *new_no_model_error(void)
{
    return error_new(ERROR_MODEL, RETRY_NEVER,
                     "give a model, a directory of models, a ConfigMap with the key model.yaml, or the chart's values",
                     "there is no model in these files");
}

struct error *selection_load(struct invocation *invocation, enum model_needs needs)
{
    const struct catalog *catalog = &invocation->catalog;
    bool is_first_load = !catalog->count;
    struct error *err = selection_load_unchecked(invocation, !(needs & NEEDS_SOURCE));
    err = error_keep_first(diagnostics_to_error(&catalog->diagnostics), err);
    if (err || !catalog->selected_count)
        return err ? err : new_no_model_error();
    if (!invocation->operand_count && !catalog->entries[0]->root && access(catalog->entries[0]->path, F_OK) != 0)
        return error_set_hint(diagnostics_to_error(&catalog->entries[0]->diagnostics),
                              "name the model's file: spillway %s MODEL", invocation->command->name);
    if (invocation->flags[FLAG_KEY] && catalog->selected_count > 1)
        return error_new(ERROR_USAGE, RETRY_NEVER, "name one model's file, or choose one with --select NAME",
                         "--key applies to one model, but %zu are selected", catalog->selected_count);
    bool lacks_namespace = false;
    for (size_t i = 0; i < catalog->count; i++)
        lacks_namespace |= catalog->entries[i]->is_selected && catalog->entries[i]->lacks_namespace;
    if (lacks_namespace && is_first_load && (needs & NEEDS_STATE))
        log_warn("using the tenant \"default\", but the chart's tenant is its namespace: pass that with --tenant");
    if (!catalog->is_single_file)
        log_show_model();
    return NULL;
}

static struct error *read_current_entry(const struct invocation *invocation, enum model_needs needs,
                                        struct model *model)
{
    struct diagnostics diagnostics = {0};
    catalog_read_model(invocation->entry, model, invocation->flags[FLAG_SECRETS], needs, &diagnostics);
    struct error *err = diagnostics_to_error(&diagnostics);
    diagnostics_free(&diagnostics);
    return err;
}

static struct error *read_model(struct invocation *invocation, const struct catalog_entry *entry,
                                enum model_needs needs)
{
    model_free(&invocation->model);
    invocation->model = (struct model){0};
    invocation->entry = entry;
    struct error *err = read_current_entry(invocation, needs, &invocation->model);
    log_set_model(invocation->model.name);
    return err;
}

struct error *selection_read_with_source(const struct invocation *invocation, struct model *model)
{
    return read_current_entry(invocation, NEEDS_SOURCE | NEEDS_STATE, model);
}

struct error *selection_load_one(struct invocation *invocation, enum model_needs needs)
{
    const struct catalog *catalog = &invocation->catalog;
    struct error *err = selection_load(invocation, needs);
    if (!err && catalog->selected_count > 1)
        err = error_new(ERROR_USAGE, RETRY_NEVER, "name one model's file, or choose one with --select NAME",
                        "%s takes one model, but %zu are selected", invocation->command->name, catalog->selected_count);
    for (size_t i = 0; !err && i < catalog->count; i++) {
        if (catalog->entries[i]->is_selected)
            err = read_model(invocation, catalog->entries[i], needs);
    }
    return err;
}

static struct error *visit_entry(struct invocation *invocation, const struct catalog_entry *entry,
                                 const struct model_visitor *visitor)
{
    struct buf *out = &invocation->out;
    size_t start = out->len;
    invocation->is_error_reported = false;
    struct error *err = read_model(invocation, entry, visitor->needs);
    if (!err)
        err = visitor->visit(invocation, visitor->context);
    if (err && invocation->json && !invocation->is_error_reported) {
        out->len = start;
        buf_append_char(out, '{');
        json_put_text(out, "model", entry->name);
        json_put_text(out, "status", "failed");
        error_write_json(out, err);
        buf_append_char(out, '}');
    }
    invocation->is_error_reported = true;
    return err;
}

static void visit_selected(struct invocation *invocation, const struct model_visitor *visitor)
{
    const char *separator = "";
    for (size_t i = 0; i < invocation->catalog.count && !cancel_get_signal(); i++) {
        const struct catalog_entry *entry = invocation->catalog.entries[i];
        if (!entry->is_selected)
            continue;
        buf_append_text(&invocation->out, separator);
        separator = invocation->json ? "," : "";
        struct error *err = visit_entry(invocation, entry, visitor);
        if (err)
            log_error(err);
        if (err && !invocation->json && visitor->add_failure)
            visitor->add_failure(visitor->context, entry->name, err);
        invocation->status = combine_exit_statuses(invocation->status, error_get_exit_status(err));
        error_free(err);
    }
    log_set_model(NULL);
}

struct error *selection_visit(struct invocation *invocation, const struct model_visitor *visitor)
{
    struct error *err = selection_load(invocation, visitor->needs);
    if (err)
        return err;
    if (invocation->catalog.is_single_file) {
        err = visit_entry(invocation, invocation->catalog.entries[0], visitor);
    } else {
        buf_append_text(&invocation->out, invocation->json ? "{\"models\":[" : "");
        visit_selected(invocation, visitor);
        buf_append_text(&invocation->out, invocation->json ? "]}" : "");
        err = cancel_check();
    }
    buf_append_text(&invocation->out, invocation->json ? "\n" : "");
    return err;
}

int combine_exit_statuses(int a, int b)
{
    static const int precedence[] = {2, 1, 4, 3};
    for (size_t i = 0; i < COUNT(precedence); i++) {
        if (a == precedence[i] || b == precedence[i])
            return precedence[i];
    }
    return MAX(a, b);
}
