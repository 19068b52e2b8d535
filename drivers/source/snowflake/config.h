/* The `source` section of a Snowflake model. */
#pragma once

#include "base/options.h"
#include "drivers/client/snowflake/config.h"

struct sf_config {
    const char *url;
    const char *private_key;
    const char *passphrase;
    const char *password; /* an access token */
    const char *ca_file;
    struct sf_session_config session; /* from the URL */
};

extern const struct option_def sf_options[];

void sf_config_check(struct options_reader *reader, const struct node *section, void *config);

/* Fills in what the URL gives. Returns what is wrong with it, or NULL. */
const char *sf_config_read_url(struct pool *pool, struct sf_config *config);
