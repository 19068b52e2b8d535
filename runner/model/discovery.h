/* Adds the models at a path to a catalog. */
#pragma once

#include "runner/model/catalog.h"

void discovery_add_path(struct catalog *catalog, const struct catalog_request *request, const char *path);
