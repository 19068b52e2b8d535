/* Filters convert a value in a template: `$row.email | trim | lower | sha256`. */
#pragma once

#include <openssl/types.h>

#include "base/value.h"

struct filter; /* a chain; NULL is the empty chain */

/* Working memory. A zeroed context is ready for use. */
struct filter_context {
    struct buf buffers[2]; /* each filter writes to the one that its input is not in */
    struct buf text;
    EVP_MD *sha256;
    EVP_MD_CTX *digest;
};

/* Parses "NAME | NAME(ARGUMENT) | ...". Sets `*unknown_name` if `text` has an invalid filter, else leaves it. */
const struct filter *filter_parse(struct pool *pool, const char *text, const char **unknown_name);
const char *filter_list_names(struct pool *pool);

bool filter_has_hash(const struct filter *chain);
bool filter_is_lossy(const struct filter *chain); /* it may map different values to the same result */

/* Converts `*cell`, whose text is then valid until the next call. Returns NULL, or the name of the filter that cannot
 * convert the value. */
const char *filter_apply(struct filter_context *context, const struct filter *chain, struct cell *cell);
void filter_context_free(struct filter_context *context);
