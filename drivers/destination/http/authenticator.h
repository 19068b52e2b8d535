/* The credentials of an HTTP destination, and when a rejected token is renewed. */
#pragma once

#include "drivers/destination/destination.h"
#include "drivers/destination/http/auth_config.h"

struct authenticator;

/* Makes no request. The arguments must outlive it. The caller frees `*authenticator` after a failure too. */
struct error *authenticator_new(const struct auth_config *config, const struct http_settings *http,
                                const struct destination_settings *settings, struct authenticator **authenticator);
void authenticator_free(struct authenticator *authenticator);

/* Whether authenticator_renew_token must be called before the next request is sent. */
bool authenticator_needs_renewal(const struct authenticator *authenticator);

/* Call it with no request in flight. It retries a transient failure for `retry_timeout_ms`. */
struct error *authenticator_renew_token(struct authenticator *authenticator, int64_t retry_timeout_ms);

/* Call it last, for each attempt. It adds nothing if there is no token yet, or the request has an Authorization. */
void authenticator_authorize_request(const struct authenticator *authenticator, struct auth_request *request);

/* For `plan`: the header line that stands for a token that is not fetched, or NULL. */
const char *authenticator_get_masked_header(const struct authenticator *authenticator);

/* The response was not an authentication failure. */
void authenticator_record_acceptance(struct authenticator *authenticator);

/* The response was a 401, a 403, or a status for which `is_login_status` says that `statuses` maps it to `login`.
 * `rejection_count` counts the earlier such responses to the same batch. Returns whether to send the batch again. */
bool authenticator_record_rejection(struct authenticator *authenticator, long status, bool is_login_status,
                                    int rejection_count);
