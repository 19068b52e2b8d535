/* Recipes: reusable destination sections, either built in (recipes/) or in the user's own file. */
#pragma once

#include "drivers/destination/destination.h"

/* Returns a new tree with `overrides` merged into `base`. Maps merge, but a template or `results` is replaced. */
struct node *recipe_overlay(struct pool *pool, const struct node *base, const struct node *overrides);

/* Returns `section` merged into the recipe that it names, if any; NULL after adding a diagnostic. For a built-in
 * recipe, sets `*builtin_file` to the location.file of the nodes that come from it. */
const struct node *recipe_expand(struct options_reader *reader, const struct node *section, const char **builtin_file);
