/* Turns ClickHouse's exceptions into errors with a hint and no row values. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* An exception that follows rows is within this many bytes of the end of the response. */
#define CH_EXCEPTION_MAX (32 << 10)

/* Returns the exception in `tail`, the last bytes of a 200 response; its `data` is NULL if there is none. `tag` is the
 * X-ClickHouse-Exception-Tag header, or NULL. */
struct span ch_find_exception(struct span tail, const char *tag);

struct span ch_get_error_name(struct span text); /* as in UNKNOWN_TABLE; empty if `text` is no exception */

struct ch_failure {
    const char *section;
    enum error_code error_code;
    long status;
    struct span text;        /* the response, which may be no exception at all */
    bool is_sql_safe_to_log; /* the statement neither read nor contained row values */
    const char *query_id;
};

struct error *ch_new_error(const struct ch_failure *failure) NEVER_NULL;
