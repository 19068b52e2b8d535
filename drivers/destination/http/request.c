#include "drivers/destination/http/request.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cancel.h"
#include "base/gzip.h"
#include "base/secret.h"
#include "base/text.h"
#include "drivers/destination/http/authenticator.h"

struct payload {
    struct span body;         /* uncompressed; its data is NULL if there is none */
    const char *content_type; /* NULL if there is no content */
    bool is_compressed;
};

static const char *get_method(const struct batch *batch)
{
    const struct endpoint *endpoint = batch->route->endpoint;
    switch (batch->job.phase) {
    case JOB_SUBMIT:
        return endpoint->method;
    case JOB_UPLOAD:
        return http_methods[endpoint->job.upload.method_choice];
    case JOB_START:
        return http_methods[endpoint->job.start.method_choice];
    default:
        return "GET";
    }
}

static struct span render_job_body(struct batch *batch, const struct template_node *body)
{
    struct buf text = {0};
    error_free(record_render(&batch->route->encoder, body, NULL, &text)); /* only a row's values can fail */
    batch->job.request_body.len = 0;
    route_fill_placeholders(batch->route, buf_get_span(&text), NULL, batch->id, &batch->job.request_body);
    buf_free(&text);
    return buf_get_span(&batch->job.request_body);
}

static struct payload get_payload(struct batch *batch)
{
    static const char *const content_types[] = {[BODY_JSON] = "application/json",
                                                [BODY_NDJSON] = "application/x-ndjson",
                                                [BODY_SINGLE] = "application/json",
                                                [BODY_FORM] = "application/x-www-form-urlencoded",
                                                [BODY_CSV] = "text/csv"};
    const struct endpoint *endpoint = batch->route->endpoint;
    enum job_phase phase = batch->job.phase;
    if (phase == (endpoint->job.upload.url ? JOB_UPLOAD : JOB_SUBMIT) && endpoint->record)
        return (struct payload){buf_get_span(&batch->body), content_types[endpoint->format], endpoint->gzip};
    const struct template_node *body = phase == JOB_SUBMIT  ? endpoint->job.create.body
                                       : phase == JOB_START ? endpoint->job.start.body
                                                            : NULL;
    if (body)
        return (struct payload){render_job_body(batch, body), content_types[BODY_JSON], false};
    /* Servers require a Content-Length for POST, PUT and PATCH. */
    return (struct payload){.body = {get_method(batch)[0] == 'P' ? "" : NULL, 0}};
}

void request_write_signature(struct buf *out, struct span key, const char *id, int64_t timestamp, struct span body)
{
    char digest_name[] = "SHA256";
    const OSSL_PARAM params[] = {OSSL_PARAM_construct_utf8_string("digest", digest_name, 0), OSSL_PARAM_END};
    char *prefix = mem_printf("%s.%lld.", id, (long long)timestamp);
    unsigned char signature[EVP_MAX_MD_SIZE];
    size_t len = 0;
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    if (!context || !EVP_MAC_init(context, (const unsigned char *)key.data, key.len, params) ||
        !EVP_MAC_update(context, (const unsigned char *)prefix, strlen(prefix)) ||
        !EVP_MAC_update(context, (const unsigned char *)body.data, body.len) ||
        !EVP_MAC_final(context, signature, &len, sizeof(signature)))
        exit_immediately("OpenSSL could not sign a request", 1);
    buf_append_text(out, "v1,");
    text_encode_base64(out, (struct span){(const char *)signature, len});
    EVP_MAC_CTX_free(context);
    EVP_MAC_free(hmac);
    free(prefix);
}

static struct curl_slist *add_signature(struct curl_slist *list, const struct endpoint *endpoint, const char *id,
                                        struct span body)
{
    int64_t timestamp = clock_get_wall_ms() / 1000;
    struct buf signatures = {0};
    for (struct unpack keys = unpack_from_span(endpoint->signing_keys); keys.remaining;) {
        buf_append_char(&signatures, ' ');
        request_write_signature(&signatures, unpack_span(&keys), id, timestamp, body);
    }
    list = http_add_header(list, "webhook-id: %s", id);
    list = http_add_header(list, "webhook-timestamp: %lld", (long long)timestamp);
    list = http_add_header(list, "webhook-signature:%s", buf_get_string(&signatures));
    buf_free(&signatures);
    return list;
}

/* Returns the last match, since a model's header may differ from its recipe's in letter case. */
static const struct node *find_configured_header(const struct endpoint *endpoint, const char *name)
{
    for (size_t i = endpoint->headers ? endpoint->headers->count : 0; i--;) {
        if (strcasecmp(endpoint->headers->items[i]->name, name) == 0)
            return endpoint->headers->items[i];
    }
    return NULL;
}

/* To libcurl, a name with no value means "do not add your own". */
static struct curl_slist *add_default_header(struct curl_slist *list, const struct endpoint *endpoint, const char *name,
                                             const char *value)
{
    if (!value || find_configured_header(endpoint, name))
        return list;
    return http_add_header(list, "%s:%s%s", name, *value ? " " : "", value);
}

static struct curl_slist *add_configured_headers(struct curl_slist *list, const struct endpoint *endpoint,
                                                 const char *id)
{
    for (size_t i = 0; endpoint->headers && i < endpoint->headers->count; i++) {
        const struct node *header = endpoint->headers->items[i];
        if (find_configured_header(endpoint, header->name) != header)
            continue;
        if (node_is_null(header) || !*header->text)
            list = http_add_header(list, "%s%c", header->name, node_is_null(header) ? ':' : ';');
        else
            list = http_add_header(list, "%s: %s", header->name, strcmp(header->text, "$batchId") ? header->text : id);
    }
    return list;
}

struct auth_request request_build_head(const struct route *route, const char *url)
{
    struct auth_request request = {
        .method = "HEAD", .url = url, .headers = add_configured_headers(NULL, route->endpoint, "")};
    authenticator_authorize_request(route->authenticator, &request);
    return request;
}

struct auth_request request_build(struct batch *batch)
{
    const struct route *route = batch->route;
    const struct endpoint *endpoint = route->endpoint;
    const struct payload payload = get_payload(batch);
    bool is_submit = batch->job.phase == JOB_SUBMIT;
    if (payload.is_compressed && !batch->compressed_body.len)
        gzip_compress(&batch->compressed_body, payload.body, GZIP_LEVEL_FASTEST);
    struct auth_request request = {.method = get_method(batch),
                                   .url = buf_get_string(is_submit ? &batch->url : &batch->job.url),
                                   .body =
                                       payload.is_compressed ? buf_get_span(&batch->compressed_body) : payload.body};
    struct buf id = {0};
    text_format_uuid(&id, batch->id);
    struct curl_slist *list = add_default_header(NULL, endpoint, "Expect", "");
    list = add_default_header(list, endpoint, "Content-Type", payload.content_type ? payload.content_type : "");
    list = add_default_header(list, endpoint, "Content-Encoding", payload.is_compressed ? "gzip" : NULL);
    /* A lookup or a poll needs the current answer, and not a replay. */
    if (is_submit && route->kind != ENDPOINT_LOOKUPS)
        list = add_default_header(list, endpoint, "Idempotency-Key", buf_get_string(&id));
    list = add_configured_headers(list, endpoint, buf_get_string(&id));
    request.headers =
        endpoint->signing_keys.len ? add_signature(list, endpoint, buf_get_string(&id), request.body) : list;
    authenticator_authorize_request(route->authenticator, &request);
    buf_free(&id);
    return request;
}

void request_describe(struct batch *batch, struct buf *out)
{
    const struct auth_request request = request_build(batch);
    const char *masked_header = authenticator_get_masked_header(batch->route->authenticator);
    struct buf text = {0};
    buf_printf(&text, "%s %s\n", request.method, request.url);
    for (const struct curl_slist *header = request.headers; header; header = header->next) {
        if (strncmp(header->data, "webhook-signature:", 18) == 0) /* with it, the request could be replayed */
            buf_append_text(&text, "webhook-signature: ***\n");
        else if (strchr(header->data, ' '))
            buf_printf(&text, "%s\n", header->data);
    }
    if (masked_header)
        buf_printf(&text, "%s\n", masked_header);
    buf_append_char(&text, '\n');
    buf_append_span(&text, get_payload(batch).body);
    if (batch->route->endpoint->job.upload.url) {
        buf_printf(&text, "\n\nuploaded to %s:\n", batch->route->endpoint->job.upload.url);
        buf_append_span(&text, buf_get_span(&batch->body));
    }
    char *masked = secret_scrub(buf_get_span(&text));
    buf_append_text(out, masked);
    free(masked);
    curl_slist_free_all(request.headers);
    buf_free(&text);
}
