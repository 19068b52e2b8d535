/* Reports a run's progress: a bar on a terminal, and otherwise a log line every ten seconds. */
#pragma once

#include <stdint.h>

void progress_start(void);
void progress_stop(void);

/* `name` is a constant, such as "reading". `total` is a number of rows, or 0 if that is not known. */
void progress_begin_phase(const char *name, int64_t total);
void progress_set(int64_t done);
