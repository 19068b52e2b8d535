/* The command line. One table of commands and one of flags drive parsing, help, the man page and completion. */
#pragma once

#include "runner/model/catalog.h"
#include "runner/sync/run_options.h"

#define DEFAULT_MODEL_DIRECTORY "/etc/spillway/model"
#define DEFAULT_MODEL DEFAULT_MODEL_DIRECTORY "/model.yaml"
#define DEFAULT_SECRETS "/etc/spillway/secrets"
#define HISTORY_RUNS_MAX 10000

enum flag_id {
    FLAG_SELECT,
    FLAG_TENANT,
    FLAG_JOBS,
    FLAG_EVERY,
    FLAG_FULL,
    FLAG_ADOPT,
    FLAG_ALLOW_DELETES,
    FLAG_RECONCILE,
    FLAG_RETRY_REJECTS,
    FLAG_SAME_DESTINATION,
    FLAG_NEW_DESTINATION,
    FLAG_KEY,
    FLAG_SHARD,
    FLAG_CONNECT,
    FLAG_ALL,
    FLAG_LIMIT,
    FLAG_YES,
    FLAG_RECIPE,
    FLAG_CHANGES,
    FLAG_ALL_TABLES,
    FLAG_DESTINATION,
    FLAG_OUTPUT,
    FLAG_MARKDOWN,
    FLAG_MAN,
    FLAG_SECRETS, /* every command accepts this flag and those below it */
    FLAG_SPOOL,
    FLAG_JSON,
    FLAG_VERBOSE,
    FLAG_HELP,
    FLAG_COUNT,
};

struct flag {
    const char *name;
    const char *value; /* what its value is called; NULL if it takes none */
    const char *help;
};

/* One execution of a command. */
struct invocation {
    struct pool pool;
    const struct command *command;
    const char *flags[FLAG_COUNT];        /* the last value; NULL if not given; "" for a flag without a value */
    struct names flag_values[FLAG_COUNT]; /* every value, for a flag that may be repeated */
    const char **operands;
    size_t operand_count;
    bool json;
    int64_t limit;    /* 0 without --limit */
    int64_t jobs;     /* 1 without --jobs */
    int64_t every_ms; /* 0 without --every */

    struct catalog catalog;            /* see model_selection.h */
    const struct catalog_entry *entry; /* of `model` */
    struct model model;                /* the current model */
    struct run_options run_options;

    struct buf out;         /* for stdout */
    bool is_error_reported; /* `out` includes the error, so --json needs no other object */
    int status;             /* the exit status, unless an error is returned */
};

struct command {
    const char *name;
    const char *operands;
    size_t operand_count_min, operand_count_max;
    unsigned flags; /* a bit for each flag_id */
    struct error *(*run)(struct invocation *invocation);
    const char *summary;
    const char *details;
    const char *example;
};

extern const struct flag flags[FLAG_COUNT];
extern const struct command commands[]; /* ends with {0} */

struct error *command_find(const char *name, const struct command **command);
bool command_accepts_flag(const struct command *command, size_t flag);

struct error *invocation_parse(struct invocation *invocation, int argc, char **argv);

struct error *invocation_flush(struct invocation *invocation);
void invocation_free(struct invocation *invocation);

struct error *command_run(struct invocation *invocation);
struct error *command_validate(struct invocation *invocation);
struct error *command_preview(struct invocation *invocation);
struct error *command_plan(struct invocation *invocation);
struct error *command_status(struct invocation *invocation);
struct error *command_history(struct invocation *invocation);
struct error *command_rejects(struct invocation *invocation);
struct error *command_reset(struct invocation *invocation);
struct error *command_inspect(struct invocation *invocation);
struct error *command_render(struct invocation *invocation);
struct error *command_init(struct invocation *invocation);
struct error *command_recipes(struct invocation *invocation);
struct error *command_schema(struct invocation *invocation);
struct error *command_completion(struct invocation *invocation);
struct error *command_version(struct invocation *invocation);
struct error *command_help(struct invocation *invocation);
