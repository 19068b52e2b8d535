/* Reads the user's settings profile, and chooses the settings that accompany each query. */
#pragma once

#include "drivers/client/clickhouse/client.h"

struct ch_profile {
    struct timestamp now; /* the server's clock */
    int64_t utc_offset;
    int64_t query_bytes_max;
    int64_t seconds_max; /* the most that max_execution_time may be set to; 0 if it cannot be set */
    bool quotes_json_integers;
};

/* Appends to `client->options`. Fails if the profile can truncate a result and cannot be overridden. */
struct error *ch_profile_read(struct ch_client *client, const char *model, struct ch_profile *profile);
