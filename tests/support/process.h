/* Runs the binary under test ($SPILLWAY), or any other program, in the test's directory. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/json.h"
#include "tests/support/test_context.h"

/* The results are set when the process has exited. A sanitizer report in its stderr fails the test. */
struct process {
    pid_t pid;
    bool ended;
    int status;      /* the exit code, or minus the signal that killed it */
    const char *out; /* stdout */
    const char *err; /* stderr */
    int64_t peak_kib;
    int64_t elapsed_ms;
    const char *out_path;
    const char *err_path;
    int64_t started_ms;
};

struct process_options {
    const char *input;       /* stdin; empty by default */
    const char *stdout_path; /* such as /dev/full; `out` is then empty */
    int64_t file_size_limit; /* writes past it fail, as on a full disk */
};

#define ARGS(...) ((const char *[]){__VA_ARGS__, NULL})

/* The child inherits the environment, and is killed when the thread that started it exits. */
struct process *process_start(const char *const *argv, struct process_options options) NEVER_NULL;
bool process_is_running(struct process *process);
void process_signal(struct process *process, int signal_number);
struct process *process_wait(struct process *process) NEVER_NULL;
struct process *process_kill(struct process *process) NEVER_NULL; /* SIGKILL, and waits */
#define run_command(...) process_wait(process_start(ARGS(__VA_ARGS__), (struct process_options){0}))

/* Write model.yaml and secrets/NAME, and return the path. */
const char *write_model(const char *format, ...) PRINTF(1, 2) NEVER_NULL;
const char *write_secret(const char *name, const char *value) NEVER_NULL;

/* spillway("validate", "model.yaml") adds --secrets and --spool: the test's secrets/ and spool/. */
struct process *spillway_start_with(const char *const *args, struct process_options options) NEVER_NULL;
#define spillway_start(...) spillway_start_with(ARGS(__VA_ARGS__), (struct process_options){0})
#define spillway(...) process_wait(spillway_start(__VA_ARGS__))
#define RUN "run", "model.yaml", "--json" /* spillway(RUN), spillway(RUN, "--full") */
bool spillway_is_sanitized(void);

/* Fields of the JSON on stdout, by a path such as "added", "error.code" or "rows.0.id". */
yyjson_val *summary_get(const struct process *process, const char *path); /* NULL if absent */
int64_t summary_get_int(const struct process *process, const char *path);
const char *summary_get_text(const struct process *process, const char *path) NEVER_NULL; /* a string, else its JSON */

#define assert_exit(process, status) check_exit(__FILE__, __LINE__, process, status)
/* Exit 0, and fields such as "added=3 removed=0 status=ok". */
#define assert_ok(process, fields) check_summary(__FILE__, __LINE__, assert_exit(process, 0), fields)
#define assert_summary(process, fields) check_summary(__FILE__, __LINE__, process, fields)
/* With --json: this exit code, and an error with a hint, which has `substring` in its message or hint. */
#define assert_error(process, status, substring) \
    check_error(__FILE__, __LINE__, assert_exit(process, status), substring)

struct process *check_exit(const char *file, int line, struct process *process, int status) NEVER_NULL;
struct process *check_summary(const char *file, int line, struct process *process, const char *fields) NEVER_NULL;
struct process *check_error(const char *file, int line, struct process *process, const char *substring) NEVER_NULL;
