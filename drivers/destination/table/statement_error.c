#include "drivers/destination/table/statement_error.h"

#include <string.h>

#define STATEMENT_BYTES_MAX 1000

struct error *error_add_statement(struct error *err, const char *statement)
{
    if (!err || (err->code != ERROR_DESTINATION && err->code != ERROR_AUTH && err->code != ERROR_TIMEOUT))
        return err;
    size_t len = strnlen(statement, STATEMENT_BYTES_MAX);
    struct error *extended = error_new(err->code, err->retry, err->hint, "%s; statement: %.*s%s", err->message,
                                       (int)len, statement, statement[len] ? "..." : "");
    extended->detail = err->detail;
    err->detail = NULL;
    error_free(err);
    return extended;
}
