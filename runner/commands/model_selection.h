/* Loads the models that an invocation's operands, --select and --tenant name. */
#pragma once

#include "runner/commands/command.h"

/* Loads `invocation->catalog`, whatever diagnostics it has. */
struct error *selection_load_unchecked(struct invocation *invocation, bool skips_queries);

/* Loads `invocation->catalog`. Fails if it has diagnostics that belong to no model, or if no model is selected. */
struct error *selection_load(struct invocation *invocation, enum model_needs needs);
struct error *new_no_model_error(void) NEVER_NULL;

/* For a command that takes one model: reads it into `invocation->model`. */
struct error *selection_load_one(struct invocation *invocation, enum model_needs needs);

/* Reads the current model again, into the zeroed `model`, and this time requires the secrets of its source too. */
struct error *selection_read_with_source(const struct invocation *invocation, struct model *model);
struct model_visitor {
    enum model_needs needs;
    /* Appends the output for `invocation->model`; with --json, one object without a newline. */
    struct error *(*visit)(struct invocation *invocation, void *context);
    /* Optional, without --json: adds a model of several that failed to the output. */
    void (*add_failure)(void *context, const char *name, const struct error *err);
    void *context;
};

/* Visits each selected model. Unless the operand is one model's file, the JSON output is {"models": [...]}, and a
 * model's error is logged and sets `invocation->status` instead of being returned. */
struct error *selection_visit(struct invocation *invocation, const struct model_visitor *visitor);

/* Returns the exit status of a command over several models: the first of 2, 1, 4, 3, 0 that either argument is. */
int combine_exit_statuses(int a, int b);
