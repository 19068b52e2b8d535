/* The account and the session context of Snowflake statements. */
#pragma once

#include <stdbool.h>

struct sf_session_config {
    const char *origin;
    const char *subject; /* ACCOUNT.USER */
    bool uses_key_pair;
    bool has_dotted_account; /* a region may follow the dot, or it may be ORG.ACCOUNT by mistake */

    /* In the letter case that Snowflake stores; NULL for the user's default. */
    const char *database;
    const char *schema;
    const char *warehouse;
    const char *role;
};
