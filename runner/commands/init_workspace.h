/* `init --all-tables`: a workspace that copies each table of a database. */
#pragma once

#include "runner/commands/command.h"
#include "runner/commands/model_template.h"

/* `base` has the source and the destination. No file is written unless every table could be described. */
struct error *init_workspace(struct invocation *invocation, const struct model_template *base);
