/* A fuzz target takes any bytes, frees all that it allocates, opens no connection, and aborts where a rule is broken.
 * Each has a file here, and its seeds in ../seeds/. */
#pragma once

#include "base/value.h"
#include "base/yaml_node.h"

// clang-format off
#define FUZZ_TARGETS(X) \
    X(bigquery) X(bson) X(clickhouse) X(document) X(kafka) X(ledger) X(model) X(postgres) X(reply) X(snowflake) \
    X(split) X(spool) X(sql) X(template) X(text)
// clang-format on

typedef void fuzz_target(struct span input);

#define FUZZ_DECLARE(name) fuzz_target fuzz_##name;
FUZZ_TARGETS(FUZZ_DECLARE)

#define must(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Removes the first line from `rest`, and returns it without its newline. */
struct span fuzz_line(struct span *rest);

/* Frees the error, which must have a message and a hint. True if there was none. */
bool fuzz_ok(struct error *err);

/* The first document of some YAML; NULL if it has none or cannot be parsed. */
struct node *fuzz_yaml(struct pool *pool, struct span yaml, struct diagnostics *diagnostics);

/* Each must be refused by the encoder, or come out as valid JSON on one line. */
void fuzz_check_json(struct span json);
void fuzz_check_cell(const struct cell *cell);
void fuzz_check_row(const struct row *row);

struct document;

/* Walks it, writes it, projects it and flattens it. */
void fuzz_check_document(const struct document *document);
