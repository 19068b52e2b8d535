#include "drivers/auth/token_request.h"

#include <ctype.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/url.h"

#define TOKEN_FILE_MAX_BYTES (1 << 20)
#define DEFAULT_LIFETIME_SECONDS 3600

void token_request_add_field(struct token_request *request, const char *name, const char *value)
{
    if (!value)
        return;
    buf_append_text(&request->body, request->body.len ? "&" : "");
    text_encode_percent(&request->body, span_from_string(name));
    buf_append_char(&request->body, '=');
    text_encode_percent(&request->body, span_from_string(value));
}

static CURLcode add_ca_file(CURL *handle, void *ssl_context, void *path)
{
    (void)handle;
    return SSL_CTX_load_verify_file(ssl_context, path) == 1 ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

struct error *token_request_send(struct token_request *request, const struct credentials_settings *settings)
{
    struct http_settings http = settings->http;
    http.ca_file = NULL;
    struct http_client *client = http_client_new(&http);
    CURL *handle = http_client_get_handle(client);
    if (settings->http.ca_file) {
        curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, add_ca_file);
        curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, settings->http.ca_file);
    }
    if (request->is_node_local)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
    request->headers = http_add_header(request->headers, "Expect:");
    const struct http_request sent = {.method = request->body.len ? "POST" : "GET",
                                      .url = request->url,
                                      .headers = request->headers,
                                      .body = buf_get_span(&request->body)};
    struct error *err =
        http_call_with_retry(client, &sent, settings->retry_timeout_ms, &request->status, &request->response);
    http_client_free(client);
    request->json = err ? NULL : json_parse(buf_get_span(&request->response));
    return err;
}

const char *token_get_json_text(yyjson_doc *json, const char *pointer)
{
    const char *text = yyjson_get_str(yyjson_doc_ptr_get(json, pointer));
    return text ? text : "";
}

static bool is_transient_code(struct span code)
{
    static const char *const codes[] = {"internal_failure", "server_error", "temporarily_unavailable",
                                        "IDPCommunicationError", "Throttling"};
    for (size_t i = 0; i < COUNT(codes); i++) {
        if (span_equal(code, span_from_string(codes[i])))
            return true;
    }
    return false;
}

struct error *token_request_new_error(const struct token_request *request, const char *issuer, const char *hint,
                                      struct span code, struct span description)
{
    bool is_transient = http_is_transient(request->status) || is_transient_code(code);
    char *origin = url_get_origin(request->url);
    char *safe_code = secret_scrub(code);
    char *safe_description = secret_scrub(description);
    struct error *err =
        error_new(ERROR_AUTH, is_transient ? RETRY_LATER : RETRY_NEVER,
                  is_transient ? "check that the token endpoint is up" : hint,
                  "%s at %s answered %ld and gave no token%s%.100s%s%.300s", issuer, origin, request->status,
                  code.len ? ": " : "", safe_code, description.len ? ": " : "", safe_description);
    free(safe_description);
    free(safe_code);
    free(origin);
    return err;
}

struct error *token_request_read_bearer(const struct token_request *request, const char *issuer, const char *hint,
                                        struct token *token)
{
    const char *value = token_get_json_text(request->json, "/access_token");
    if (request->status != 200 || !*value)
        return token_request_new_error(request, issuer, hint,
                                       span_from_string(token_get_json_text(request->json, "/error")),
                                       span_from_string(token_get_json_text(request->json, "/error_description")));
    int64_t seconds = json_get_int(yyjson_doc_ptr_get(request->json, "/expires_in"), DEFAULT_LIFETIME_SECONDS);
    buf_set(&token->value, span_from_string(value));
    secret_add(buf_get_span(&token->value));
    token_set_lifetime(token, MAX(0, MIN(seconds, DEFAULT_LIFETIME_SECONDS)) * 1000);
    return NULL;
}

void token_request_free(struct token_request *request)
{
    buf_free(&request->body);
    buf_free(&request->response);
    curl_slist_free_all(request->headers);
    yyjson_doc_free(request->json);
    *request = (struct token_request){0};
}

const char *auth_get_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct error *auth_read_token_file(const char *path, const char *origin, struct buf *out)
{
    int failure = file_read(path, TOKEN_FILE_MAX_BYTES, out);
    while (out->len && isspace((unsigned char)out->data[out->len - 1]))
        out->len--;
    if (failure || !out->len)
        return error_new(ERROR_AUTH, RETRY_NEVER, "check that the token's volume is mounted and readable by this user",
                         "cannot read %s, which %s names: %s", path, origin,
                         failure ? strerror(failure) : "the file is empty");
    secret_add(buf_get_span(out));
    return NULL;
}

struct error *auth_check_endpoint(const char *url, const char *origin)
{
    struct pool pool = {0};
    struct url parts;
    bool is_secure = !url_parse(&pool, url, &parts) && parts.host &&
                     (strncasecmp(url, "https://", strlen("https://")) == 0 ||
                      (strncasecmp(url, "http://", strlen("http://")) == 0 && url_is_loopback(parts.host)));
    pool_free(&pool);
    return is_secure ? NULL
                     : error_new(ERROR_MODEL, RETRY_NEVER, "use https://, since credentials are sent to it",
                                 "%s is not an https URL", origin);
}
