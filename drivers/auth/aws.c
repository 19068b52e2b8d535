#include "drivers/auth/aws.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/url.h"
#include "drivers/auth/provider.h"
#include "drivers/auth/sigv4.h"
#include "drivers/auth/token_request.h"

#define WEB_IDENTITY_VARIABLE "AWS_WEB_IDENTITY_TOKEN_FILE"
#define AGENT_URL_VARIABLE "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define AGENT_TOKEN_VARIABLE "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"

struct aws {
    struct credentials base;
    const char *service;
    const char *region;
    const char *token_url;
};

/* Reads a field of a response by its name. */
typedef struct span field_getter(const struct token_request *request, const char *name);

/* The credentials in an STS response hold no XML entities. */
static struct span get_xml_field(const struct token_request *request, const char *name)
{
    struct span xml = buf_get_span(&request->response);
    struct buf tag = {0};
    buf_printf(&tag, "<%s>", name);
    const char *start = xml.len ? memmem(xml.data, xml.len, tag.data, tag.len) : NULL;
    start = start ? start + tag.len : NULL;
    const char *end = start ? memchr(start, '<', (size_t)(xml.data + xml.len - start)) : NULL;
    buf_free(&tag);
    return end ? (struct span){start, (size_t)(end - start)} : span_from_string("");
}

static struct span get_json_field(const struct token_request *request, const char *name)
{
    return json_get_span(yyjson_obj_get(yyjson_doc_get_root(request->json), name));
}

static bool read_session(const struct token_request *request, field_getter *get_field, const char *token_name,
                         struct token *token)
{
    struct timestamp expiry = {0};
    if (request->status != 200 || timestamp_parse(get_field(request, "Expiration"), &expiry) != TIMESTAMP_INSTANT)
        return false;
    buf_set(&token->key_id, get_field(request, "AccessKeyId"));
    buf_set(&token->secret, get_field(request, "SecretAccessKey"));
    buf_set(&token->value, get_field(request, token_name));
    token_set_lifetime(token, expiry.seconds * 1000 - clock_get_wall_ms());
    return token->key_id.len && token->secret.len;
}

static struct error *fetch_with_web_identity(struct credentials *credentials, struct token *token)
{
    const char *session_name = auth_get_variable("AWS_ROLE_SESSION_NAME");
    struct buf web_identity = {0};
    struct token_request request = {.url = ((struct aws *)credentials)->token_url};
    struct error *err =
        auth_read_token_file(auth_get_variable(WEB_IDENTITY_VARIABLE), WEB_IDENTITY_VARIABLE, &web_identity);
    token_request_add_field(&request, "Action", "AssumeRoleWithWebIdentity");
    token_request_add_field(&request, "Version", "2011-06-15");
    token_request_add_field(&request, "RoleArn", auth_get_variable("AWS_ROLE_ARN"));
    token_request_add_field(&request, "RoleSessionName", session_name ? session_name : "spillway");
    token_request_add_field(&request, "WebIdentityToken", buf_get_string(&web_identity));
    if (!err && !(err = token_request_send(&request, &credentials->settings)) &&
        !read_session(&request, get_xml_field, "SessionToken", token))
        err = token_request_new_error(&request, "AWS STS",
                                      "check AWS_ROLE_ARN, and that the role's trust policy names this cluster's OIDC "
                                      "provider and the pod's ServiceAccount",
                                      get_xml_field(&request, "Code"), get_xml_field(&request, "Message"));
    token_request_free(&request);
    buf_free(&web_identity);
    return err;
}

static struct error *fetch_from_agent(struct credentials *credentials, struct token *token)
{
    const char *path = auth_get_variable(AGENT_TOKEN_VARIABLE);
    struct buf authorization = {0};
    struct token_request request = {.url = ((struct aws *)credentials)->token_url, .is_node_local = true};
    struct error *err = path ? auth_read_token_file(path, AGENT_TOKEN_VARIABLE, &authorization) : NULL;
    request.headers = http_add_header(NULL, "Authorization:%s%s", path ? " " : "", buf_get_string(&authorization));
    if (!err && !(err = token_request_send(&request, &credentials->settings)) &&
        !read_session(&request, get_json_field, "Token", token))
        err = token_request_new_error(
            &request, "the EKS Pod Identity agent", "check the pod identity association of the pod's ServiceAccount",
            (struct span){0}, request.status == 200 ? (struct span){0} : buf_get_span(&request.response));
    token_request_free(&request);
    buf_free(&authorization);
    return err;
}

static void sign_request(const struct credentials *credentials, const struct token *token, struct auth_request *request)
{
    const struct aws *aws = (const struct aws *)credentials;
    sigv4_sign_request(&(struct sigv4_scope){aws->service, aws->region, clock_get_wall_ms() / 1000}, token, request);
}

static const struct credentials_provider static_key_provider = {.authorize_request = sign_request};
static const struct credentials_provider web_identity_provider = {.fetch_token = fetch_with_web_identity,
                                                                  .authorize_request = sign_request};
static const struct credentials_provider agent_provider = {.fetch_token = fetch_from_agent,
                                                           .authorize_request = sign_request};

/* In the order of the AWS SDKs. */
static const struct credentials_provider *select_provider(enum identity identity)
{
    if (identity != IDENTITY_WORKLOAD || auth_get_variable("AWS_ACCESS_KEY_ID"))
        return &static_key_provider;
    if (auth_get_variable(WEB_IDENTITY_VARIABLE))
        return &web_identity_provider;
    return auth_get_variable(AGENT_URL_VARIABLE) ? &agent_provider : &static_key_provider;
}

static struct error *set_static_key(struct aws *aws, const struct aws_config *config)
{
    bool is_ambient = config->identity == IDENTITY_WORKLOAD;
    const char *key_id = is_ambient ? auth_get_variable("AWS_ACCESS_KEY_ID") : config->access_key_id;
    const char *secret = is_ambient ? auth_get_variable("AWS_SECRET_ACCESS_KEY") : config->secret_access_key;
    const char *session_token = is_ambient ? auth_get_variable("AWS_SESSION_TOKEN") : config->session_token;
    buf_set(&aws->base.static_token.key_id, span_from_string(key_id));
    buf_set(&aws->base.static_token.secret, span_from_string(secret));
    buf_set(&aws->base.static_token.value, span_from_string(session_token));
    if (key_id && secret)
        return NULL;
    if (!is_ambient)
        return error_new(ERROR_MODEL, RETRY_NEVER, "set accessKeyId and secretAccessKey, or identity: workload",
                         "there are no AWS credentials");
    return error_new(ERROR_AUTH, RETRY_NEVER,
                     "annotate the pod's ServiceAccount with eks.amazonaws.com/role-arn, or create a pod identity "
                     "association for it",
                     "identity is workload, but neither " WEB_IDENTITY_VARIABLE ", " AGENT_URL_VARIABLE
                     " nor AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY is set");
}

static struct error *set_sts_url(struct aws *aws)
{
    const char *region = aws_find_region(&aws->base.pool, NULL);
    region = region ? region : aws->region;
    aws->token_url = auth_get_variable("AWS_ENDPOINT_URL_STS");
    if (!aws->token_url)
        aws->token_url = pool_printf(&aws->base.pool, "https://sts.%s.amazonaws.com%s/", region,
                                     strncmp(region, "cn-", strlen("cn-")) == 0 ? ".cn" : "");
    return auth_check_endpoint(aws->token_url, "AWS_ENDPOINT_URL_STS");
}

static struct error *set_agent_url(struct aws *aws)
{
    static const char *const agent_prefixes[] = {"http://169.254.170.23/", "http://[fd00:ec2::23]/", NULL};
    aws->token_url = auth_get_variable(AGENT_URL_VARIABLE);
    return url_has_prefix(aws->token_url, agent_prefixes) ? NULL
                                                          : auth_check_endpoint(aws->token_url, AGENT_URL_VARIABLE);
}

static bool is_valid_name(const char *name)
{
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")];
}

struct error *aws_new_credentials(const struct aws_config *config, const struct credentials_settings *settings,
                                  struct credentials **credentials)
{
    const struct credentials_provider *provider = select_provider(config->identity);
    struct aws *aws = credentials_new(sizeof(*aws), provider, settings);
    *credentials = &aws->base;
    credentials_add_to_cache_key(&aws->base, "aws");
    if (!config->region)
        return error_new(ERROR_MODEL, RETRY_NEVER, "set region, or the variable AWS_REGION",
                         "the AWS region for the service %s is not known", config->service);
    if (!is_valid_name(config->region) || !is_valid_name(config->service))
        return error_new(ERROR_MODEL, RETRY_NEVER, "write names such as eu-west-1 and execute-api",
                         "the AWS region \"%s\" or service \"%s\" is not a valid name", config->region,
                         config->service);
    aws->service = pool_copy_string(&aws->base.pool, config->service);
    aws->region = pool_copy_string(&aws->base.pool, config->region);
    if (provider == &static_key_provider)
        return set_static_key(aws, config);
    return provider == &web_identity_provider ? set_sts_url(aws) : set_agent_url(aws);
}

/* As in eu-west-1 and us-gov-east-1. */
static bool is_region_label(const char *label, size_t length)
{
    return length >= strlen("xx-east-1") && label[2] == '-' && label[length - 2] == '-' &&
           isdigit((unsigned char)label[length - 1]);
}

const char *aws_find_region(struct pool *pool, const char *host)
{
    const char *region = NULL;
    const char *domain = host ? strstr(host, ".amazonaws.com") : NULL;
    for (const char *label = host; domain && label < domain; label += strcspn(label, ".") + 1) {
        if (is_region_label(label, strcspn(label, ".")))
            region = pool_copy(pool, label, strcspn(label, "."));
    }
    region = region ? region : auth_get_variable("AWS_REGION");
    return region ? region : auth_get_variable("AWS_DEFAULT_REGION");
}
