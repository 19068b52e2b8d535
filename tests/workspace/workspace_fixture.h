/* A workspace in ws/, with a SQLite table as the connection `shop` and a receiver as the connection `api`. */
#pragma once

#include "tests/support/support.h"

struct workspace_fixture {
    struct test_db *db; /* t (id, v) */
    struct receiver *api;
};

/* `api_keys` are further keys of the connection `api`. Rows 1 to `row_count` have v = 'a'. */
struct workspace_fixture open_workspace(int row_count, const char *api_keys);

/* Writes ws/models/NAME.yaml, whose rows are t's, with NAME as `model`. `keys` are further lines. */
void write_workspace_model(const char *name, const char *keys);

/* The `model` of each request so far, separated by spaces. */
const char *get_request_models(struct receiver *api) NEVER_NULL;

/* Replaces a file atomically, so that a running process never reads half of it. */
void replace_test_file(const char *name, const char *text);

#define RUN_WORKSPACE "run", "ws", "--json"
