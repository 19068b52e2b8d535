#include "drivers/destination/http/authenticator.h"

#include <stdlib.h>
#include <strings.h>

#include "drivers/auth/google.h"

#define BATCH_RENEWALS_MAX 10 /* for one batch, while others succeed */

struct authenticator {
    struct credentials *credentials; /* NULL without `auth` */
    struct token token;
    const char *masked_header;
    long rejection_status; /* of a response that rejected `token`, or 0 */
    bool is_replacement;   /* `token` was fetched because the previous one was rejected */
    bool was_accepted;     /* the API has accepted `token` */
};

static struct error *load_value(void *context, const char *name, struct buf *value)
{
    struct key_value_store *store = context;
    return store->load(store, name, value);
}

static struct error *save_value(void *context, const char *name, struct span value)
{
    struct key_value_store *store = context;
    return store->save(store, name, value);
}

static struct credentials *new_basic_credentials(const struct auth_config *config)
{
    struct buf value = {0};
    credentials_encode_basic(&value, span_from_string(config->username), span_from_string(config->password));
    struct credentials *credentials = credentials_new_static("Basic", buf_get_span(&value));
    buf_free(&value);
    return credentials;
}

struct error *authenticator_new(const struct auth_config *config, const struct http_settings *http,
                                const struct destination_settings *settings, struct authenticator **authenticator)
{
    struct authenticator *self = *authenticator = mem_new(sizeof(*self));
    const struct credentials_settings shared = {.http = *http, .cache = settings->connection_state};
    if (config->bearer || config->username) {
        self->credentials = config->bearer ? credentials_new_static("Bearer", span_from_string(config->bearer))
                                           : new_basic_credentials(config);
        return credentials_get_token(self->credentials, &self->token);
    }
    if (config->aws.service) {
        struct aws_config aws = config->aws;
        aws.identity = (enum identity)config->identity;
        aws.region = aws.region ? aws.region : aws_find_region(NULL, NULL);
        self->masked_header = "Authorization: AWS4-HMAC-SHA256 ***";
        return aws_new_credentials(&aws, &shared, &self->credentials);
    }
    if (config->oauth2.token_url) {
        const struct refresh_token_store store = {load_value, save_value, settings->store, settings->shards > 1};
        self->masked_header = "Authorization: Bearer ***";
        self->credentials = oauth2_new_credentials(&config->oauth2, settings->store ? &store : NULL, &shared);
    } else if (config->google_service_account || config->identity == IDENTITY_WORKLOAD) {
        const struct google_config google = {.identity = (enum identity)config->identity,
                                             .service_account = config->google_service_account,
                                             .setting = "destination.auth.google.serviceAccount",
                                             .scope = config->google_scope ? config->google_scope
                                                                           : GOOGLE_SCOPE_CLOUD_PLATFORM};
        self->masked_header = "Authorization: Bearer ***";
        return google_new_credentials(&google, &shared, &self->credentials);
    }
    return NULL;
}

void authenticator_free(struct authenticator *authenticator)
{
    if (!authenticator)
        return;
    token_free(&authenticator->token);
    credentials_free(authenticator->credentials);
    free(authenticator);
}

bool authenticator_needs_renewal(const struct authenticator *authenticator)
{
    return authenticator->credentials && token_needs_renewal(&authenticator->token);
}

struct error *authenticator_renew_token(struct authenticator *authenticator, int64_t retry_timeout_ms)
{
    if (authenticator->rejection_status && authenticator->is_replacement && !authenticator->was_accepted)
        return error_new(ERROR_AUTH, RETRY_NEVER,
                         "check the scopes or permissions of destination.auth, and that its tokens are for this API",
                         "the API answered %ld, even to a new token", authenticator->rejection_status);
    credentials_set_retry_timeout(authenticator->credentials, retry_timeout_ms);
    struct error *err = credentials_get_token(authenticator->credentials, &authenticator->token);
    authenticator->is_replacement = authenticator->rejection_status && !authenticator->token.is_from_cache;
    authenticator->rejection_status = 0;
    authenticator->was_accepted = false;
    return err;
}

void authenticator_authorize_request(const struct authenticator *authenticator, struct auth_request *request)
{
    for (const struct curl_slist *header = request->headers; header; header = header->next) {
        if (strncasecmp(header->data, "Authorization", strlen("Authorization")) == 0 &&
            strchr(":;", header->data[strlen("Authorization")]))
            return;
    }
    if (authenticator->token.id)
        credentials_authorize_request(authenticator->credentials, &authenticator->token, request);
}

const char *authenticator_get_masked_header(const struct authenticator *authenticator)
{
    return authenticator->token.id ? NULL : authenticator->masked_header;
}

void authenticator_record_acceptance(struct authenticator *authenticator)
{
    authenticator->was_accepted = true;
}

bool authenticator_record_rejection(struct authenticator *authenticator, long status, bool is_login_status,
                                    int rejection_count)
{
    /* Some APIs answer 403 to an expired token. A 403 to a token that never worked is a missing permission. */
    bool has_worked = authenticator->was_accepted || authenticator->token.is_from_cache;
    bool may_be_expired =
        status == 403 && !is_login_status ? has_worked && !rejection_count : rejection_count < BATCH_RENEWALS_MAX;
    if (!may_be_expired || !authenticator->credentials ||
        !credentials_invalidate_token(authenticator->credentials, &authenticator->token))
        return false;
    authenticator->rejection_status = status;
    return true;
}
