/* The placeholders in an export's path. */
#pragma once

#include "base/buf.h"

#define TIME_PLACEHOLDER "{time}"
#define DATE_PLACEHOLDER "{date}"

/* The first text in braces that is not a placeholder; empty if there is none. */
struct span path_template_find_unknown(const char *template);

/* {date} becomes 2025-01-01 and {time} becomes 20250101T120000123Z, in UTC. `time_suffix` follows each {time}. */
const char *path_template_expand(struct pool *pool, const char *template, int64_t time_ms,
                                 const char *time_suffix) NEVER_NULL;

/* An fnmatch pattern that matches the expansion for any time. */
const char *path_template_get_pattern(struct pool *pool, const char *template, const char *time_suffix) NEVER_NULL;
