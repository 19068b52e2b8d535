/* Logs go to stderr: text on a terminal, JSON lines otherwise. Every line is scrubbed. Safe from any thread. */
#pragma once

#include "base/error.h"

void log_set_model(const char *name); /* copied; each JSON line carries it */
void log_show_model(void);            /* from now on, each line on a terminal starts with the model's name too */
void log_disable_status(void);        /* for processes that share a terminal */
void log_set_verbose(bool is_verbose);
void log_debug(const char *format, ...) PRINTF(1, 2); /* only if verbose; never a secret or a row value */
void log_info(const char *format, ...) PRINTF(1, 2);
void log_warn(const char *format, ...) PRINTF(1, 2);
void log_error(const struct error *err);

bool log_is_terminal(void);
bool log_has_color(int fd); /* a terminal, and NO_COLOR is not set */

/* On a terminal, a line that stays below the log until it is replaced. NULL removes it. */
void log_set_status(const char *line);
