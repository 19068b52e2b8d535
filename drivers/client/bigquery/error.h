/* Maps BigQuery's errors, by their `reason`, to errors with a hint and no row values. */
#pragma once

#include "drivers/client/rest/client.h"

/* For a `response` that is not a 2xx. `job` names the running job, or is NULL before there is one. */
struct error *bq_new_call_error(const struct rest_settings *settings, const struct rest_response *response,
                                const char *job) NEVER_NULL;

/* `result` is a job's errorResult. */
struct error *bq_new_job_error(const struct rest_settings *settings, yyjson_val *result, const char *job) NEVER_NULL;

/* Whether a new job may succeed after one failed with `result`. */
bool bq_is_job_retryable(yyjson_val *result);
