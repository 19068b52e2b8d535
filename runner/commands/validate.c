#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "runner/commands/model_selection.h"
#include "runner/sync/change_capture.h"
#include "runner/sync/run.h"

#define KEY_PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ."

struct validation {
    struct invocation *invocation;
    struct buf models, problems; /* JSON arrays, not yet closed */
    struct diagnostics reported; /* so that a problem in spillway.yaml is printed once, not for each model */
    struct error *first_error;
};

static int compare_locations(const void *left, const void *right)
{
    const struct diagnostic *a = left;
    const struct diagnostic *b = right;
    int order = strcmp(a->location.file, b->location.file);
    order = order ? order : a->location.line - b->location.line;
    order = order ? order : a->location.column - b->location.column;
    return order ? order : strcmp(a->message, b->message);
}

static void write_problem_json(struct buf *out, const struct diagnostic *problem)
{
    json_write_comma(out);
    buf_append_char(out, '{');
    json_put_text(out, "file", problem->location.file);
    json_put_int(out, "line", problem->location.line);
    json_put_int(out, "column", problem->location.column);
    json_put_text(out, "message", problem->message);
    json_put_text(out, "hint", problem->hint);
    buf_append_char(out, '}');
}

static void write_problem_text(struct buf *out, const struct diagnostic *problem)
{
    text_escape_unprintable(out, span_from_string(problem->location.file));
    if (problem->location.line)
        buf_printf(out, ":%d:%d", problem->location.line, problem->location.column);
    buf_append_text(out, ": ");
    text_escape_unprintable(out, span_from_string(problem->message));
    buf_append_text(out, "\n  hint: ");
    text_escape_unprintable(out, span_from_string(problem->hint));
    buf_append_char(out, '\n');
}

static void report_problem(struct validation *validation, const struct diagnostic *problem)
{
    size_t previous_count = validation->reported.count;
    diagnostics_add(&validation->reported, problem->location, problem->hint, "%s", problem->message);
    if (validation->reported.count == previous_count)
        return;
    if (validation->invocation->json)
        write_problem_json(&validation->problems, problem);
    else
        write_problem_text(&validation->invocation->out, problem);
}

static void report_diagnostics(struct validation *validation, struct diagnostics *diagnostics)
{
    if (diagnostics->count)
        qsort(diagnostics->items, diagnostics->count, sizeof(*diagnostics->items), compare_locations);
    for (size_t i = 0; i < diagnostics->count; i++)
        report_problem(validation, &diagnostics->items[i]);
    validation->first_error = error_keep_first(validation->first_error, diagnostics_to_error(diagnostics));
}

/* Returns the key of `model` that `message` starts with, such as primaryKey, or a dotted key anywhere in it. */
static const struct node *find_named_key(const struct model *model, const char *message)
{
    const struct node *key = NULL;
    for (const char *at = message; *at && !key; at += strcspn(at, " "), at += *at != '\0') {
        char *path = mem_printf("%.*s", (int)strspn(at, KEY_PATH_CHARACTERS), at);
        if (at == message || strchr(path, '.'))
            key = node_get(model->root, path);
        free(path);
    }
    return key;
}

static bool check_connections(struct validation *validation, const struct model *model)
{
    struct summary summary;
    struct run_options run_options = validation->invocation->run_options;
    run_options.model = model;
    run_options.is_dry_run = true;
    summary_start(&summary, 0, 1);
    const char *section = NULL;
    struct error *err = check_model(&run_options, &summary, &section);
    summary_free(&summary);
    if (!err && model->changes.is_enabled) {
        section = "changes";
        err = change_capture_check(model);
    }
    if (!err)
        return true;
    const struct node *key = find_named_key(model, err->message);
    key = key ? key : node_get(model->root, section);
    report_problem(validation,
                   &(struct diagnostic){key ? key->key_location : model->root->location, err->message, err->hint});
    validation->first_error = error_keep_first(validation->first_error, err);
    return false;
}

static void validate_entry(struct validation *validation, const struct catalog_entry *entry)
{
    struct invocation *invocation = validation->invocation;
    struct model model = {0};
    struct diagnostics diagnostics = {0};
    bool connects = invocation->flags[FLAG_CONNECT] != NULL;
    catalog_read_model(entry, &model, invocation->flags[FLAG_SECRETS], connects ? NEEDS_ALL : 0, &diagnostics);
    model_check_placeholders(&model, &diagnostics);
    report_diagnostics(validation, &diagnostics);
    bool is_valid = !diagnostics.count && (!connects || check_connections(validation, &model));
    if (invocation->json) {
        json_write_comma(&validation->models);
        buf_append_char(&validation->models, '{');
        json_put_text(&validation->models, "file", entry->path);
        json_put_text(&validation->models, "name", model.name);
        json_put_bool(&validation->models, "valid", is_valid);
        buf_append_char(&validation->models, '}');
    } else if (is_valid) {
        text_escape_unprintable(&invocation->out, span_from_string(entry->path));
        buf_printf(&invocation->out, ": %s is valid%s\n", model.name, connects ? ", and connects" : "");
    }
    diagnostics_free(&diagnostics);
    model_free(&model);
}

static bool is_log_beside_output(void)
{
    struct stat output;
    struct stat log;
    return log_is_terminal() || (fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &log) == 0 &&
                                 output.st_dev == log.st_dev && output.st_ino == log.st_ino);
}

/* Where the log and the output are read together, the error only counts the problems, so that none appears twice. */
static struct error *make_final_error(struct validation *validation)
{
    struct error *first = validation->first_error;
    if (!first && !validation->invocation->catalog.selected_count)
        return new_no_model_error();
    if (!first || validation->invocation->json || !is_log_beside_output())
        return first;
    size_t count = validation->reported.count;
    struct error *err = error_new(first->code, first->retry, "", "%zu problem%s", count, count == 1 ? "" : "s");
    error_free(first);
    return err;
}

struct error *command_validate(struct invocation *invocation)
{
    struct catalog *catalog = &invocation->catalog;
    struct error *err = selection_load_unchecked(invocation, false);
    if (err)
        return err;
    struct validation validation = {.invocation = invocation};
    buf_append_char(&validation.models, '[');
    buf_append_char(&validation.problems, '[');
    report_diagnostics(&validation, &catalog->diagnostics);
    for (size_t i = 0; i < catalog->count && !cancel_get_signal(); i++) {
        if (catalog->entries[i]->is_selected)
            validate_entry(&validation, catalog->entries[i]);
    }
    err = error_keep_first(make_final_error(&validation), cancel_check());
    if (invocation->json) {
        buf_printf(&invocation->out, "{\"status\":\"%s\",\"models\":%s],\"problems\":%s]", err ? "failed" : "ok",
                   buf_get_string(&validation.models), buf_get_string(&validation.problems));
        if (err)
            error_write_json(&invocation->out, err);
        buf_append_text(&invocation->out, "}\n");
    }
    invocation->is_error_reported = true;
    diagnostics_free(&validation.reported);
    buf_free(&validation.models);
    buf_free(&validation.problems);
    return err;
}
