#include "drivers/auth/google.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "drivers/auth/jwt.h"
#include "drivers/auth/provider.h"
#include "drivers/auth/token_request.h"

/* It is also the assertion's audience, whichever endpoint the key names. */
#define DEFAULT_TOKEN_URL "https://oauth2.googleapis.com/token"
#define DEFAULT_METADATA_HOST "metadata.google.internal"
#define FILE_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define FILE_MAX_BYTES (1 << 20)

struct google {
    struct credentials base;
    const char *scope;
    const char *token_url;
    yyjson_doc *file; /* the key or the external account; NULL for the metadata server */
    EVP_PKEY *key;    /* only for a service account's key */
};

static const char *get_field(const struct google *google, const char *pointer)
{
    return token_get_json_text(google->file, pointer);
}

static struct error *fetch_with_key(struct google *google, struct token *token)
{
    struct buf claims = {0};
    struct buf assertion = {0};
    struct token_request request = {.url = google->token_url};
    const char *key_id = get_field(google, "/private_key_id");
    buf_append_text(&claims, "{\"aud\":\"" DEFAULT_TOKEN_URL "\"");
    json_put_text(&claims, "scope", google->scope);
    json_put_text(&claims, "iss", get_field(google, "/client_email"));
    struct error *err = jwt_sign(&assertion, google->key, *key_id ? key_id : NULL, &claims);
    token_request_add_field(&request, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    token_request_add_field(&request, "assertion", buf_get_string(&assertion));
    if (!err && !(err = token_request_send(&request, &google->base.settings)) &&
        (err = token_request_read_bearer(&request, "Google", "", token)) && err->retry == RETRY_NEVER)
        error_set_hint(err, "check that %s and this key still exist and are enabled, and that the clock is right",
                       get_field(google, "/client_email"));
    token_request_free(&request);
    buf_free(&assertion);
    buf_free(&claims);
    return err;
}

static struct error *fetch_from_metadata_server(struct google *google, struct token *token)
{
    struct token_request request = {
        .url = google->token_url, .headers = http_add_header(NULL, "Metadata-Flavor: Google"), .is_node_local = true};
    struct error *err = token_request_send(&request, &google->base.settings);
    if (err && !request.status)
        error_set_hint(err, "enable Workload Identity Federation on the GKE node pool, or set " FILE_VARIABLE);
    if (!err)
        err = token_request_read_bearer(&request, "Google's metadata server",
                                        "check the IAM binding of the pod's ServiceAccount", token);
    token_request_free(&request);
    return err;
}

static struct error *read_subject_token(const struct google *google, struct buf *out)
{
    const char *path = get_field(google, "/credential_source/file");
    struct error *err = auth_read_token_file(path, "credential_source.file", out);
    if (err || strcmp(get_field(google, "/credential_source/format/type"), "json") != 0)
        return err;
    const char *name = get_field(google, "/credential_source/format/subject_token_field_name");
    yyjson_doc *json = json_parse(buf_get_span(out));
    buf_set(out, json_get_span(yyjson_obj_get(yyjson_doc_get_root(json), name)));
    secret_add(buf_get_span(out));
    yyjson_doc_free(json);
    return out->len ? NULL
                    : error_new(ERROR_AUTH, RETRY_NEVER, "check credential_source.format in " FILE_VARIABLE,
                                "%s is not a JSON object with the member \"%s\"", path, name);
}

/* Exchanges the federated `token` for one of the service account at `url`. */
static struct error *impersonate_account(struct google *google, const char *url, struct token *token)
{
    struct token_request request = {.url = url};
    request.headers = http_add_header(NULL, "Authorization: Bearer %s", buf_get_string(&token->value));
    request.headers = http_add_header(request.headers, "Content-Type: application/json");
    struct buf scope = {0};
    json_write_message(&scope, google->scope);
    buf_append_text(&request.body, "{\"scope\":[");
    text_replace(&request.body, buf_get_span(&scope), " ", "\",\"");
    buf_append_text(&request.body, "]}");
    struct error *err = token_request_send(&request, &google->base.settings);
    struct span value = span_from_string(token_get_json_text(request.json, "/accessToken"));
    struct span expiry_text = span_from_string(token_get_json_text(request.json, "/expireTime"));
    struct timestamp expiry = {0};
    if (!err && (request.status != 200 || !value.len || timestamp_parse(expiry_text, &expiry) != TIMESTAMP_INSTANT))
        err = token_request_new_error(&request, "Google's IAM Credentials API",
                                      "grant the federated principal roles/iam.workloadIdentityUser on the account",
                                      span_from_string(token_get_json_text(request.json, "/error/status")),
                                      span_from_string(token_get_json_text(request.json, "/error/message")));
    buf_set(&token->value, value);
    token_set_lifetime(token, expiry.seconds * 1000 - clock_get_wall_ms());
    buf_free(&scope);
    token_request_free(&request);
    return err;
}

/* The token exchange of RFC 8693, as in https://google.aip.dev/auth/4117. */
static struct error *fetch_with_external_account(struct google *google, struct token *token)
{
    const char *impersonation_url = get_field(google, "/service_account_impersonation_url");
    struct buf subject_token = {0};
    struct token_request request = {.url = google->token_url};
    struct error *err = read_subject_token(google, &subject_token);
    token_request_add_field(&request, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    token_request_add_field(&request, "audience", get_field(google, "/audience"));
    token_request_add_field(&request, "scope", *impersonation_url ? GOOGLE_SCOPE_CLOUD_PLATFORM : google->scope);
    token_request_add_field(&request, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    token_request_add_field(&request, "subject_token_type", get_field(google, "/subject_token_type"));
    token_request_add_field(&request, "subject_token", buf_get_string(&subject_token));
    if (!err && !(err = token_request_send(&request, &google->base.settings)))
        err = token_request_read_bearer(&request, "Google's Security Token Service",
                                        "check the workload identity pool's issuer, audience and condition", token);
    if (!err && *impersonation_url)
        err = impersonate_account(google, impersonation_url, token);
    token_request_free(&request);
    buf_free(&subject_token);
    return err;
}

static struct error *fetch_token(struct credentials *credentials, struct token *token)
{
    struct google *google = (struct google *)credentials;
    if (google->key)
        return fetch_with_key(google, token);
    return google->file ? fetch_with_external_account(google, token) : fetch_from_metadata_server(google, token);
}

static struct error *read_key(struct google *google, const char *setting)
{
    bool is_object = yyjson_is_obj(yyjson_doc_get_root(google->file));
    if (strcmp(get_field(google, "/type"), "service_account") != 0 || !*get_field(google, "/client_email"))
        return error_new(ERROR_MODEL, RETRY_NEVER,
                         "give the content of a key from `gcloud iam service-accounts keys create`, as in "
                         "${secret:key}",
                         "%s is not %s", setting, is_object ? "a service account's key" : "a JSON object");
    struct pool *pool = &google->base.pool;
    google->token_url = *get_field(google, "/token_uri") ? get_field(google, "/token_uri") : DEFAULT_TOKEN_URL;
    struct error *err = auth_check_endpoint(google->token_url, pool_printf(pool, "token_uri in %s", setting));
    return err ? err
               : jwt_read_key(get_field(google, "/private_key"), NULL, pool_printf(pool, "private_key in %s", setting),
                              &google->key);
}

static struct error *read_external_account(struct google *google)
{
    if (!*get_field(google, "/credential_source/file"))
        return error_new(ERROR_MODEL, RETRY_NEVER, "create it with --credential-source-file and a projected token",
                         "the external account in " FILE_VARIABLE " has no credential_source.file; URL, executable "
                         "and AWS sources are not supported");
    const char *impersonation_url = get_field(google, "/service_account_impersonation_url");
    google->token_url = get_field(google, "/token_url");
    struct error *err = auth_check_endpoint(google->token_url, "token_url in " FILE_VARIABLE);
    return err || !*impersonation_url
               ? err
               : auth_check_endpoint(impersonation_url, "service_account_impersonation_url in " FILE_VARIABLE);
}

static struct error *read_credentials_file(struct google *google, const char *path)
{
    struct buf content = {0};
    int failure = file_read(path, FILE_MAX_BYTES, &content);
    google->file = json_parse(buf_get_span(&content));
    credentials_add_to_cache_key(&google->base, buf_get_string(&content));
    buf_free(&content);
    if (failure)
        return error_new(ERROR_AUTH, RETRY_NEVER, "mount the file, or unset the variable to use GKE's metadata server",
                         "cannot read %s, which " FILE_VARIABLE " names: %s", path, strerror(failure));
    return strcmp(get_field(google, "/type"), "external_account") == 0 ? read_external_account(google)
                                                                       : read_key(google, FILE_VARIABLE);
}

static const char *format_metadata_url(struct pool *pool, const char *scope)
{
    const char *host = auth_get_variable("GCE_METADATA_HOST");
    struct buf encoded = {0};
    struct buf url = {0};
    text_encode_percent(&encoded, span_from_string(scope));
    buf_printf(&url, "http://%s/computeMetadata/v1/instance/service-accounts/default/token?scopes=",
               host ? host : DEFAULT_METADATA_HOST);
    text_replace(&url, buf_get_span(&encoded), "%20", "%2C");
    buf_free(&encoded);
    return buf_move_to_pool(pool, &url);
}

static void close_google(struct credentials *credentials)
{
    struct google *google = (struct google *)credentials;
    EVP_PKEY_free(google->key);
    yyjson_doc_free(google->file);
}

struct error *google_new_credentials(const struct google_config *config, const struct credentials_settings *settings,
                                     struct credentials **credentials)
{
    static const struct credentials_provider provider = {.fetch_token = fetch_token, .close = close_google};
    struct google *google = credentials_new(sizeof(*google), &provider, settings);
    *credentials = &google->base;
    google->scope = pool_copy_string(&google->base.pool, config->scope);
    credentials_add_to_cache_key(&google->base, config->scope);
    if (config->identity != IDENTITY_WORKLOAD) {
        credentials_add_to_cache_key(&google->base, config->service_account);
        google->file = json_parse(span_from_string(config->service_account));
        return read_key(google, config->setting);
    }
    const char *path = auth_get_variable(FILE_VARIABLE);
    if (path)
        return read_credentials_file(google, path);
    google->token_url = format_metadata_url(&google->base.pool, google->scope);
    return NULL;
}
