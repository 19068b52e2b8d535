/* Maps Snowflake's errors to errors with a hint and no row values. */
#pragma once

#include "drivers/client/rest/client.h"
#include "drivers/client/snowflake/config.h"

/* Snowflake reports a truncated result with status 200 and an error code. */
bool sf_is_result_incomplete(const struct rest_response *response);

/* For a `response` that is neither a complete result nor the status of a running statement. */
struct error *sf_new_error(const struct rest_settings *settings, const struct sf_session_config *config,
                           struct rest_response *response) NEVER_NULL;
