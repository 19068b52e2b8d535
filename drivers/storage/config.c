#include "drivers/storage/config.h"

#include <strings.h>

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "base/url.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._$"
#define OBJECT_STORES (1U << STORAGE_S3 | 1U << STORAGE_GCS | 1U << STORAGE_AZURE)

static const char *const prefixes[] = {STORAGE_URL_PREFIXES};

static const struct {
    const struct storage_driver *driver;
    int bucket_segment_count;
    const char *url_hint;
} kinds[] = {
    [STORAGE_FILE] = {&storage_posix, 0, "write file:///data/customers.csv, or file:PATH relative to the model"},
    [STORAGE_S3] = {&storage_s3, 1, "write s3://BUCKET/KEY, with credentials and options as keys beside it"},
    [STORAGE_GCS] = {&storage_s3, 1, "write gs://BUCKET/KEY, with credentials and options as keys beside it"},
    [STORAGE_AZURE] = {&storage_azure, 2,
                       "write az://ACCOUNT/CONTAINER/KEY, with credentials and options as keys beside it"},
};

static const char *skip_file_authority(const char *rest)
{
    if (strncasecmp(rest, "//localhost/", strlen("//localhost/")) == 0)
        return rest + strlen("//localhost");
    return strncmp(rest, "//", 2) == 0 ? rest + 2 : rest;
}

/* Returns the rest of the URL after the bucket and its slash, or NULL if the bucket is invalid. */
static const char *parse_bucket(struct pool *pool, const char *start, struct storage_config *config)
{
    const char *rest = start;
    for (int i = 0; i < kinds[config->kind].bucket_segment_count; i++) {
        size_t length = strspn(rest, NAME_CHARACTERS);
        if (!length || *rest == '.' || (rest[length] && rest[length] != '/'))
            return NULL;
        config->bucket = pool_copy(pool, start, (size_t)(rest + length - start));
        rest += length + (rest[length] == '/');
    }
    return rest;
}

static void parse_url(struct options_reader *reader, const struct node *section, struct storage_config *config)
{
    const char *hint = kinds[config->kind].url_hint;
    const char *rest = config->url + strlen(prefixes[config->kind]);
    rest = config->kind == STORAGE_FILE ? skip_file_authority(rest) : parse_bucket(reader->pool, rest, config);
    struct buf path = {0};
    text_decode_percent(&path, span_from_string(rest));
    if (!rest)
        options_add_error(reader, section, "url", hint, "%s.url has no valid bucket name", config->section_name);
    else if (config->kind != STORAGE_FILE && strchr(rest, '?'))
        options_add_error(reader, section, "url", hint, "%s.url has a query string; a ? in a key is written %%3F",
                          config->section_name);
    else if (!path.len || path.data[path.len - 1] == '/' || memchr(path.data, '\0', path.len))
        options_add_error(reader, section, "url", hint, "%s.url names no file", config->section_name);
    const char *decoded = buf_move_to_pool(reader->pool, &path);
    config->path = config->kind == STORAGE_FILE ? file_resolve(reader->pool, reader->directory, decoded) : decoded;
    config->directory_length = strlen(config->path) - strlen(decoded);
}

static void check_applicable_options(struct options_reader *reader, const struct node *section,
                                     const struct storage_config *config)
{
    const struct {
        const char *name;
        bool is_set;
        unsigned kinds;
    } options[] = {
        {"endpoint", config->endpoint, OBJECT_STORES},
        {"caFile", config->ca_file, OBJECT_STORES},
        {"identity", config->identity == IDENTITY_WORKLOAD, OBJECT_STORES},
        {"region", config->region, 1U << STORAGE_S3 | 1U << STORAGE_GCS},
        {"accessKeyId", config->access_key_id, 1U << STORAGE_S3 | 1U << STORAGE_GCS},
        {"sessionToken", config->session_token, 1U << STORAGE_S3},
        {"serviceAccount", config->service_account, 1U << STORAGE_GCS},
        {"sasToken", config->sas_token, 1U << STORAGE_AZURE},
    };
    for (size_t i = 0; i < COUNT(options); i++) {
        if (options[i].is_set && !(options[i].kinds & 1U << config->kind))
            options_add_error(reader, section, options[i].name, "remove it, or correct the url",
                              "%s.%s does not apply to %s URLs", config->section_name, options[i].name,
                              prefixes[config->kind]);
    }
}

static int count_credentials(const struct storage_config *config)
{
    return (config->access_key_id != NULL) + (config->service_account != NULL) + (config->sas_token != NULL) +
           (config->identity == IDENTITY_WORKLOAD);
}

static void check_credentials(struct options_reader *reader, const struct node *section,
                              const struct storage_config *config)
{
    if (!config->access_key_id != !config->secret_access_key || (config->session_token && !config->access_key_id))
        options_add_error(reader, section, config->access_key_id ? "accessKeyId" : "secretAccessKey", "set both",
                          "%s.accessKeyId and %s.secretAccessKey are required together", config->section_name,
                          config->section_name);
    if (count_credentials(config) > 1)
        options_add_error(reader, section, "identity", "keep one of accessKeyId, serviceAccount, sasToken and identity",
                          "%s has %d kinds of credentials", config->section_name, count_credentials(config));
    if (config->region && !node_get(section, "region")->is_unresolved &&
        (!*config->region || config->region[strspn(config->region, NAME_CHARACTERS)]))
        options_add_error(reader, section, "region", "write its name, such as eu-west-1", "%s.region is invalid",
                          config->section_name);
}

static void check_endpoint(struct options_reader *reader, const struct node *section,
                           const struct storage_config *config)
{
    struct url url = {0};
    const bool is_plaintext = url_has_prefix(config->endpoint, (const char *const[]){"http://", NULL});
    if ((!is_plaintext && !url_has_prefix(config->endpoint, (const char *const[]){"https://", NULL})) ||
        url_parse(reader->pool, config->endpoint, &url) || !url.host || url.user || url.param_count)
        options_add_error(reader, section, "endpoint", "write https://HOST or https://HOST:PORT",
                          "%s.endpoint is not an HTTP address without credentials and parameters",
                          config->section_name);
    else if (is_plaintext && count_credentials(config) && !config->allows_plaintext &&
             !host_is_local(reader->pool, url.host))
        options_add_error(reader, section, "endpoint", "use https://, or set allowPlaintext: true",
                          "%s.endpoint would send credentials to %s without TLS", config->section_name, url.host);
}

void storage_configure(struct options_reader *reader, const struct node *section, const char *section_name,
                       struct storage_config *config)
{
    config->section_name = section_name;
    config->path = "";
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        if (strncasecmp(config->url, prefixes[i], strlen(prefixes[i])) == 0) {
            config->kind = (enum storage_kind)i;
            config->driver = kinds[i].driver;
        }
    }
    if (!config->driver) {
        options_add_error(reader, section, "url", kinds[STORAGE_FILE].url_hint, "%s.url names no file", section_name);
        return;
    }
    parse_url(reader, section, config);
    check_applicable_options(reader, section, config);
    check_credentials(reader, section, config);
    if (config->endpoint && !node_get(section, "endpoint")->is_unresolved)
        check_endpoint(reader, section, config);
}
