/* The relations between the models of a catalog: unique names and dependsOn. */
#pragma once

#include "runner/model/catalog.h"

/* Sets each entry's `dependencies` and `index`, and sorts the entries topologically. A repeated name, an unknown
 * dependency or a cycle adds a diagnostic to the entries that it involves. The resulting graph has no cycle. */
void dependencies_resolve(struct catalog *catalog);
