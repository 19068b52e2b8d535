/* The constraints between the keys of a model. */
#pragma once

#include "runner/model/model.h"

/* Adds a diagnostic for each combination of keys that is invalid, and sets the defaults that depend on other keys. */
void model_validate(struct options_reader *reader, struct model *model);
