#include "drivers/storage/object_error.h"

#include <stdlib.h>

#include "base/secret.h"
#include "base/text.h"
#include "drivers/storage/xml.h"

#define MESSAGE_BYTES_MAX 300
#define KEY_HINT "check the credentials beside the url"
#define EXPIRED_HINT "the credentials have expired: renew them, or use identity: workload"
#define BUCKET_HINT "check the bucket in the url, and the endpoint; Spillway creates no bucket"
#define TRANSIENT_HINT "the object store is busy or failing: run again later"

struct error_class {
    const char *error_code;
    enum retry retry;
    bool is_auth;
    const char *hint;
};

static const struct error_class known_errors[] = {
    {"InvalidAccessKeyId", RETRY_NEVER, true, KEY_HINT},
    {"SignatureDoesNotMatch", RETRY_NEVER, true, KEY_HINT},
    {"InvalidToken", RETRY_NEVER, true, KEY_HINT},
    {"InvalidTokenId", RETRY_NEVER, true, KEY_HINT},
    {"ExpiredToken", RETRY_NEVER, true, EXPIRED_HINT},
    {"TokenRefreshRequired", RETRY_NEVER, true, EXPIRED_HINT},
    {"AuthenticationFailed", RETRY_NEVER, true, KEY_HINT ", and whether they have expired"},
    {"RequestTimeTooSkewed", RETRY_NEVER, true, "correct this machine's clock"},
    {"NoSuchBucket", RETRY_NEVER, false, BUCKET_HINT},
    {"ContainerNotFound", RETRY_NEVER, false, BUCKET_HINT},
    {"InvalidObjectState", RETRY_NEVER, false, "restore the object from its archive storage class"},
    {"BadDigest", RETRY_LATER, false, "the data was altered in transit: check any proxy in between"},
    {"Md5Mismatch", RETRY_LATER, false, "the data was altered in transit: check any proxy in between"},
    {"RequestTimeout", RETRY_LATER, false, TRANSIENT_HINT},
    {"OperationAborted", RETRY_LATER, false, TRANSIENT_HINT},
    /* S3 may send these in a 200 response to CompleteMultipartUpload. */
    {"InternalError", RETRY_LATER, false, TRANSIENT_HINT},
    {"SlowDown", RETRY_LATER, false, TRANSIENT_HINT},
    {"ServiceUnavailable", RETRY_LATER, false, TRANSIENT_HINT},
};

static struct error_class classify_error(const struct object_client *client)
{
    for (size_t i = 0; i < COUNT(known_errors); i++) {
        if (strcmp(client->error_code, known_errors[i].error_code) == 0)
            return known_errors[i];
    }
    if (http_is_transient(client->status))
        return (struct error_class){.retry = RETRY_LATER, .hint = TRANSIENT_HINT};
    if (client->status != 401 && client->status != 403)
        return (struct error_class){.hint = "check the url, the endpoint and the region"};
    if (client->credentials || client->config->sas_token)
        return (struct error_class){.is_auth = true,
                                    .hint = KEY_HINT ": that they have not expired, and that they allow this action"};
    return (struct error_class){.is_auth = true,
                                .hint =
                                    "the request was anonymous: beside the url, set identity: workload, accessKeyId "
                                    "and secretAccessKey, serviceAccount, or sasToken"};
}

/* Only the first line of Message is shown: other parts of the response repeat the request's signature. */
static const char *format_details(struct pool *pool, const struct object_client *client)
{
    const char *message = xml_get_text(pool, buf_get_span(&client->body), "Message");
    char *scrubbed = secret_scrub(span_from_string(message ? message : ""));
    struct buf details = {0};
    buf_printf(&details, "HTTP %ld%s", client->status, *client->error_code ? " " : "");
    text_escape_unprintable(&details, span_from_string(client->error_code));
    buf_append_text(&details, *scrubbed ? ": " : "");
    text_escape_unprintable(&details, (struct span){scrubbed, MIN(strcspn(scrubbed, "\r\n"), MESSAGE_BYTES_MAX)});
    free(scrubbed);
    return buf_move_to_pool(pool, &details);
}

struct error *object_new_response_error(const struct object_client *client, const struct object_request *request,
                                        const char *region_header)
{
    struct pool pool = {0};
    const struct error_class class = classify_error(client);
    struct error *err = error_new(class.is_auth ? ERROR_AUTH : client->storage.settings.error_code, class.retry,
                                  class.hint, "cannot %s %s%s: %s", request->action, client->storage.url_prefix,
                                  request->path, format_details(&pool, client));
    const char *region = region_header ? region_header : xml_get_text(&pool, buf_get_span(&client->body), "Region");
    if ((client->status == 301 || client->status == 400) && region && client->region &&
        !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] && strcmp(region, client->region) != 0)
        error_set_hint(err, "set %s.region to %.40s, the bucket's region; the request was for %s",
                       client->config->section_name, region, client->region);
    pool_free(&pool);
    return err;
}
