#include "drivers/auth/azure.h"

#include "base/text.h"
#include "drivers/auth/provider.h"
#include "drivers/auth/token_request.h"

#define DEFAULT_AUTHORITY "https://login.microsoftonline.com"
#define TOKEN_FILE_VARIABLE "AZURE_FEDERATED_TOKEN_FILE"

struct azure {
    struct credentials base;
    const char *scope;
    const char *token_url;
};

static struct error *fetch_token(struct credentials *credentials, struct token *token)
{
    const struct azure *azure = (struct azure *)credentials;
    struct buf assertion = {0};
    struct token_request request = {.url = azure->token_url};
    struct error *err = auth_read_token_file(auth_get_variable(TOKEN_FILE_VARIABLE), TOKEN_FILE_VARIABLE, &assertion);
    token_request_add_field(&request, "grant_type", "client_credentials");
    token_request_add_field(&request, "client_id", auth_get_variable("AZURE_CLIENT_ID"));
    token_request_add_field(&request, "scope", azure->scope);
    token_request_add_field(&request, "client_assertion_type",
                            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    token_request_add_field(&request, "client_assertion", buf_get_string(&assertion));
    if (!err && !(err = token_request_send(&request, &credentials->settings)))
        err = token_request_read_bearer(&request, "Microsoft Entra",
                                        "check that the identity has a federated credential for this cluster's issuer "
                                        "and the pod's ServiceAccount",
                                        token);
    token_request_free(&request);
    buf_free(&assertion);
    return err;
}

struct error *azure_new_credentials(const char *scope, const struct credentials_settings *settings,
                                    struct credentials **credentials)
{
    static const struct credentials_provider provider = {.fetch_token = fetch_token};
    static const char *const required_variables[] = {TOKEN_FILE_VARIABLE, "AZURE_CLIENT_ID", "AZURE_TENANT_ID"};
    struct azure *azure = credentials_new(sizeof(*azure), &provider, settings);
    *credentials = &azure->base;
    for (size_t i = 0; i < COUNT(required_variables); i++) {
        if (!auth_get_variable(required_variables[i]))
            return error_new(ERROR_AUTH, RETRY_NEVER,
                             "label the pod azure.workload.identity/use: \"true\", and annotate its ServiceAccount "
                             "with azure.workload.identity/client-id",
                             "identity is workload, but %s is not set", required_variables[i]);
    }
    const char *authority = auth_get_variable("AZURE_AUTHORITY_HOST");
    struct buf url = {0};
    buf_append_text(&url, authority ? authority : DEFAULT_AUTHORITY);
    if (url.data[url.len - 1] != '/')
        buf_append_char(&url, '/');
    text_encode_percent(&url, span_from_string(auth_get_variable("AZURE_TENANT_ID")));
    buf_append_text(&url, "/oauth2/v2.0/token");
    azure->token_url = buf_move_to_pool(&azure->base.pool, &url);
    azure->scope = pool_copy_string(&azure->base.pool, scope);
    credentials_add_to_cache_key(&azure->base, azure->token_url);
    credentials_add_to_cache_key(&azure->base, scope);
    return auth_check_endpoint(azure->token_url, "AZURE_AUTHORITY_HOST");
}
