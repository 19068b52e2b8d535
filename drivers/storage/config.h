/* The options that locate a file or an object and give access to it, for sources and destinations alike. */
#pragma once

#include "drivers/auth/credentials.h"
#include "drivers/storage/storage.h"

#define STORAGE_URL_PREFIXES "file:", "s3://", "gs://", "az://"

enum storage_kind { STORAGE_FILE, STORAGE_S3, STORAGE_GCS, STORAGE_AZURE };

struct storage_config {
    const char *url;
    const char *endpoint;
    const char *region;
    const char *ca_file;
    const char *access_key_id;
    const char *secret_access_key;
    const char *session_token;
    const char *service_account;
    const char *sas_token;
    int identity;
    bool allows_plaintext;

    /* Set by storage_configure. */
    enum storage_kind kind;
    const struct storage_driver *driver;
    const char *section_name; /* "source" or "destination" */
    const char *bucket;       /* for Azure, ACCOUNT/CONTAINER */
    const char *path;         /* percent-decoded; a relative file path is resolved against the model's directory */
    size_t directory_length;  /* of the start of `path` that is the model's directory, and so is never a pattern */
};

/* The options table rows, except `url`, for a struct storage_config at offset `base`. */
// clang-format off
#define STORAGE_OPTIONS(base)                                                                                          \
    {"endpoint", OPT_STRING, OPT_URL | OPT_DESTINATION_IDENTITY, (base) + offsetof(struct storage_config, endpoint),   \
     .help = "The address of an object store other than the provider's own, such as MinIO or R2. Requests to it are "  \
             "path-style."},                                                                                           \
    {"region", OPT_STRING, OPT_NO_FINGERPRINT, (base) + offsetof(struct storage_config, region),                       \
     .help = "The region of an S3 bucket. By default `us-east-1`, or `AWS_REGION` with `identity: workload`."},        \
    {"caFile", OPT_PATH, OPT_NO_FINGERPRINT, (base) + offsetof(struct storage_config, ca_file),                        \
     .help = "The CA that signed the object store's certificate, if the system does not trust it."},                   \
    {"accessKeyId", OPT_STRING, OPT_NO_FINGERPRINT, (base) + offsetof(struct storage_config, access_key_id),           \
     .help = "With `secretAccessKey`: an S3 access key, or an HMAC key of GCS."},                                      \
    {"secretAccessKey", OPT_STRING, OPT_SECRET, (base) + offsetof(struct storage_config, secret_access_key),           \
     .help = "The secret of `accessKeyId`."},                                                                          \
    {"sessionToken", OPT_STRING, OPT_SECRET, (base) + offsetof(struct storage_config, session_token),                  \
     .help = "The token of a temporary S3 access key."},                                                               \
    {"serviceAccount", OPT_STRING, OPT_SECRET, (base) + offsetof(struct storage_config, service_account),              \
     .help = "For GCS: the content of a service account's JSON key."},                                                 \
    {"sasToken", OPT_STRING, OPT_SECRET, (base) + offsetof(struct storage_config, sas_token),                          \
     .help = "For Azure: a shared access signature, as in `sv=...&sig=...`."},                                         \
    IDENTITY_OPTION("identity", (base) + offsetof(struct storage_config, identity)),                                   \
    {"allowPlaintext", OPT_BOOL, OPT_NO_FINGERPRINT, (base) + offsetof(struct storage_config, allows_plaintext),       \
     .help = "Send credentials to an `http://` endpoint that is neither loopback nor inside the cluster."}
// clang-format on

/* Parses `config->url`, which options_read has set, and checks the other options against it. */
void storage_configure(struct options_reader *reader, const struct node *section, const char *section_name,
                       struct storage_config *config);
