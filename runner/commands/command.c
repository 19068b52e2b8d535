#include "runner/commands/command.h"

#include "base/text.h"

#define BIT(flag) (1U << (flag))
#define MODEL_FLAGS (BIT(FLAG_SELECT) | BIT(FLAG_TENANT))
#define ONE_TIME_FLAGS                                                                                            \
    (BIT(FLAG_FULL) | BIT(FLAG_ADOPT) | BIT(FLAG_ALLOW_DELETES) | BIT(FLAG_RECONCILE) | BIT(FLAG_RETRY_REJECTS) | \
     BIT(FLAG_SAME_DESTINATION) | BIT(FLAG_NEW_DESTINATION))
#define PLAN_FLAGS (MODEL_FLAGS | ONE_TIME_FLAGS | BIT(FLAG_KEY) | BIT(FLAG_SHARD))
#define RUN_FLAGS (PLAN_FLAGS | BIT(FLAG_JOBS) | BIT(FLAG_EVERY) | BIT(FLAG_LIMIT))
#define INIT_FLAGS \
    (BIT(FLAG_RECIPE) | BIT(FLAG_CHANGES) | BIT(FLAG_ALL_TABLES) | BIT(FLAG_DESTINATION) | BIT(FLAG_OUTPUT))

const struct flag flags[FLAG_COUNT] = {
    [FLAG_SELECT] = {"select", "NAME", "Only models with this name, glob or tag:NAME; repeatable"},
    [FLAG_TENANT] = {"tenant", "NAME", "Override state.tenant"},
    [FLAG_JOBS] = {"jobs", "N", "Run up to N models at once (default 1)"},
    [FLAG_EVERY] = {"every", "INTERVAL", "Repeat at this interval, such as 5s, until a signal"},
    [FLAG_CHANGES] = {"changes", NULL, "Add change capture, and print the SQL that sets it up"},
    [FLAG_ALL_TABLES] = {"all-tables", NULL, "Write a workspace that copies every table"},
    [FLAG_DESTINATION] = {"destination", "URL", "With --all-tables, the database to copy to"},
    [FLAG_VERBOSE] = {"verbose", NULL, "Log each decision, statement and request"},
    [FLAG_FULL] = {"full", NULL, "Read and send every row, changed or not"},
    [FLAG_ADOPT] = {"adopt", NULL, "Record every row as delivered without sending it"},
    [FLAG_ALLOW_DELETES] = {"allow-deletes", NULL, "Let this run exceed maxDeletes and maxChanges"},
    [FLAG_RECONCILE] = {"reconcile", NULL, "Do a full scan now, and send only the differences"},
    [FLAG_RETRY_REJECTS] = {"retry-rejects", NULL, "Retry rejected rows now, ignoring their backoff"},
    [FLAG_SAME_DESTINATION] = {"same-destination", NULL, "The changed address reaches the same store as before"},
    [FLAG_NEW_DESTINATION] = {"new-destination", NULL, "The changed address reaches another store"},
    [FLAG_KEY] = {"key", "KEY", "Only this key, as a JSON array if it is composite"},
    [FLAG_SHARD] = {"shard", "I/N", "Process shard I of N of the keys, counting from 0"},
    [FLAG_CONNECT] = {"connect", NULL, "Also test the query, the state and the destination"},
    [FLAG_ALL] = {"all", NULL, "Show every model of the tenant"},
    [FLAG_LIMIT] = {"limit", "N", "At most this many runs, rejects or changes"},
    [FLAG_YES] = {"yes", NULL, "Do not ask for confirmation"},
    [FLAG_RECIPE] = {"recipe", "NAME", "Send to this built-in destination"},
    [FLAG_OUTPUT] = {"output", "FILE", "Write this new file; with --all-tables, a directory"},
    [FLAG_MARKDOWN] = {"markdown", NULL, "Print the reference page in place of the schema"},
    [FLAG_MAN] = {"man", NULL, "Print the man page"},
    [FLAG_SECRETS] = {"secrets", "DIR", "Directory of secrets (default " DEFAULT_SECRETS ")"},
    [FLAG_SPOOL] = {"spool", "DIR", "Directory for temporary files (default TMPDIR or /tmp)"},
    [FLAG_JSON] = {"json", NULL, "Print one JSON object on stdout, on failure too"},
    [FLAG_HELP] = {"help", NULL, "Show help and exit"},
};

const struct command commands[] = {
    {"init", "URL [TABLE]", 1, 2, INIT_FLAGS, command_init, "Write a model for a table, or for every table",
     "Connects to the source and fills in the columns and the key. The password is\n"
     "read from the secret db-password or from the URL, and is never written out.",
     "init postgres://reader@db.internal/shop customers --secrets secrets --output customers.yaml"},
    {"validate", "MODELS...", 0, SIZE_MAX, MODEL_FLAGS | BIT(FLAG_CONNECT), command_validate, "Check models, offline",
     "Lists every problem as FILE:LINE:COLUMN, and needs no secret.", "validate models"},
    {"preview", "[MODEL]", 0, 1, MODEL_FLAGS, command_preview, "Show the first rows and their types",
     "Shows at most 100 rows or 2 MB, after projection and flattening, and which\n"
     "columns can be the key, the cursor or the delete flag. It connects to neither\n"
     "the state database nor the destination.",
     "preview customers.yaml --secrets secrets"},
    {"plan", "[MODELS]", 0, 1, PLAN_FLAGS, command_plan, "Show what a run would send",
     "Reads the source and compares it with the ledger. It takes no lease, writes no\n"
     "state and sends nothing.",
     "plan customers.yaml --secrets secrets"},
    {"run", "[MODELS]", 0, 1, RUN_FLAGS, command_run, "Send what has changed",
     "Reads the source, compares it with the ledger, sends the difference and records\n"
     "what was acknowledged. It is safe to stop at any point: the next run resumes.\n"
     "Several models run in dependency order, each in its own process.",
     "run customers.yaml --secrets secrets --json"},
    {"status", "[MODELS]", 0, 1, MODEL_FLAGS | BIT(FLAG_ALL), command_status, "Show the state of a model",
     "The last success and error, the cursor, the ledger's counts and the lease.", "status customers.yaml --all"},
    {"history", "[MODELS]", 0, 1, MODEL_FLAGS | BIT(FLAG_LIMIT), command_history, "List the latest runs",
     "The last 20 runs, with their counts and the seconds of each phase. Runs are\n"
     "kept for state.history.",
     "history customers.yaml --limit 50"},
    {"rejects", "[MODELS]", 0, 1, MODEL_FLAGS | BIT(FLAG_LIMIT), command_rejects, "List the rejected rows",
     "The keys, grouped by status and reason, with the time of each next retry.", "rejects customers.yaml --json"},
    {"inspect", "[MODEL]", 0, 1, MODEL_FLAGS | BIT(FLAG_KEY), command_inspect, "Show what happened to one row",
     "For --key: its outcome, remote id and next retry in the ledger, the row and the\n"
     "request as they would be sent now, and its deliveries if the model has audit.",
     "inspect customers.yaml --key 42 --secrets secrets"},
    {"reset", "[MODEL]", 0, 1, MODEL_FLAGS | BIT(FLAG_YES), command_reset, "Delete a model's ledger and cursor",
     "The next run then sends every row. It changes nothing at the destination, and\n"
     "waits for the lease as a run does.",
     "reset customers.yaml --yes"},
    {"render", "DIR", 1, 1, BIT(FLAG_TENANT), command_render, "Print a workspace as values for the Helm chart",
     "SQL files, dbt references, recipe files and connections are resolved. Secrets\n"
     "stay references. Models tied by dependsOn share one CronJob.",
     "render . > models.yaml"},
    {"recipes", "[NAME]", 0, 1, 0, command_recipes, "List the built-in destinations, or print one",
     "A recipe is a destination section that a model names with destination.recipe.", "recipes opensearch"},
    {"schema", "", 0, 0, BIT(FLAG_MARKDOWN), command_schema, "Print the JSON Schema of a model",
     "With it, an editor completes and checks the keys of a model.", "schema > spillway.schema.json"},
    {"completion", "bash|zsh", 1, 1, 0, command_completion, "Print a shell completion script",
     "The Debian package installs both.", "completion bash > ~/.local/share/bash-completion/completions/spillway"},
    {"version", "", 0, 0, 0, command_version, "Print the version",
     "With --json, also the state format and the drivers that are built in.", "version --json"},
    {"help", "[COMMAND]", 0, 1, BIT(FLAG_MAN), command_help, "Show help for a command",
     "Without a command, lists them all.", "help run"},
    {0},
};

struct error *command_find(const char *name, const struct command **command)
{
    const char *nearest = NULL;
    for (const struct command *each = commands; each->name; each++) {
        if (strcmp(each->name, name) == 0) {
            *command = each;
            return NULL;
        }
        text_find_nearest(name, each->name, &nearest);
    }
    struct error *err =
        error_new(ERROR_USAGE, RETRY_NEVER, "spillway help lists the commands", "there is no command \"%s\"", name);
    return nearest ? error_set_hint(err, "did you mean %s?", nearest) : err;
}

bool command_accepts_flag(const struct command *command, size_t flag)
{
    return flag >= FLAG_SECRETS || (command->flags & BIT(flag));
}
