/* A child process that runs one model on request, so that its crash or memory use affects no other model. */
#pragma once

#include <sys/types.h>

#include "runner/commands/model_runner.h"

/* A zeroed struct has no process. */
struct model_process {
    pid_t pid;
    int socket; /* readable when the requested run has ended */
};

/* Requests a run. Without a process, it forks one that runs `entry` as it is now for all of its life. The calling
 * process must have no other thread. */
struct error *model_process_request_run(struct model_process *process, const struct invocation *invocation,
                                        const struct catalog_entry *entry, struct shared_region *connection_state);

/* Receives the report of the requested run. Returns an error, with the process stopped, if that died first. */
struct error *model_process_receive_report(struct model_process *process, struct run_report *report);

/* Asks the process to release its lease and exit. model_process_stop does that too, and waits. */
void model_process_request_stop(const struct model_process *process);
void model_process_stop(struct model_process *process);
