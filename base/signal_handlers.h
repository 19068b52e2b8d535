/* The process's signal handlers, and exits that do not unwind. Allocation and errors depend on this file, so it uses
 * neither. */
#pragma once

void cancel_install_signal_handlers(void);
int cancel_get_signal(void); /* the first termination signal that was caught, or 0 */

/* Registers an async-signal-safe function that removes temporary files when the process exits without unwinding. */
void register_exit_cleanup(void (*cleanup)(void));

/* Runs the cleanups, logs `reason` (which is not JSON-escaped) and exits with `status`. Async-signal-safe. */
_Noreturn void exit_immediately(const char *reason, int status);
