/* Errors are values. NULL means success; the caller owns anything else. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

#define ERROR_DETAIL_BYTES_MAX 500

enum error_code {
    ERROR_USAGE,   /* the command line */
    ERROR_MODEL,   /* the model file or a secret that it names */
    ERROR_AUTH,    /* a login or a permission was refused */
    ERROR_SOURCE,  /* the source or the query */
    ERROR_DATA,    /* what the query returned */
    ERROR_LIMIT,   /* a stated limit */
    ERROR_DELETES, /* maxDeletes */
    ERROR_DESTINATION,
    ERROR_CONSTRAINT, /* a unique constraint of the destination; a pending delete may resolve it */
    ERROR_STATE,
    ERROR_SPOOL,
    ERROR_TIMEOUT,  /* timeouts.read */
    ERROR_DEADLINE, /* timeouts.run */
    ERROR_LEASE_HELD,
    ERROR_LEASE_LOST,
    ERROR_SIGNAL,
};

enum retry {
    RETRY_NEVER, /* permanent: exit 2 */
    RETRY_LATER, /* transient: exit 1 */
};

struct error {
    enum error_code code;
    enum retry retry;
    char *message; /* what failed; never holds a row's values */
    char *hint;    /* what to do about it */
    char *detail;  /* a remote system's text, which may quote a row: stored in the history, never logged; or NULL */
};

/* Message and hint are copied, and scrubbed of every known secret. */
struct error *error_new(enum error_code code, enum retry retry, const char *hint, const char *format, ...)
    PRINTF(4, 5) NEVER_NULL;
struct error *error_copy(const struct error *err) NEVER_NULL;

/* Replaces the hint, and returns `err`. */
struct error *error_set_hint(struct error *err, const char *format, ...) PRINTF(2, 3) NEVER_NULL;

/* Replaces the detail with `text`, scrubbed and then truncated to ERROR_DETAIL_BYTES_MAX. Returns `err`. */
struct error *error_set_detail(struct error *err, struct span text) NEVER_NULL;

/* Returns the first that is not NULL, and frees the other. */
struct error *error_keep_first(struct error *first, struct error *second);

const char *error_get_code_name(enum error_code code);
int error_get_exit_status(const struct error *err);
void error_free(struct error *err);
