/* The members of an object in compact JSON, which may contain placeholders and so cannot be parsed. */
#pragma once

#include "base/buf.h"

struct json_member {
    struct span text; /* name, colon and value */
    struct span name; /* with its quotes */
    struct span value;
};

/* The text between the braces of `json`; empty unless it is an object. */
struct span json_members_from_object(struct span json);

/* Removes the first member from `*members`, which must not be empty, and returns it. */
struct json_member json_members_next(struct span *members);

/* The members in `out` start at offset `first`. Removes each one before offset `later` whose name occurs after it. */
void json_members_remove_overridden(struct buf *out, size_t first, size_t later);

uint64_t json_members_hash_names(struct span members);
