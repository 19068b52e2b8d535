/* The address and credentials of a database, from a section of the model. */
#pragma once

#include "base/options.h"

enum connection_identity { CONNECTION_IDENTITY_NONE, CONNECTION_IDENTITY_WORKLOAD };

struct connection_config {
    const char *url;
    const char *password;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    int identity; /* an enum connection_identity */
    const char *region;
};

/* The rows of an options table for a struct connection_config at offset `at`, except `url`. */
#define CONNECTION_OPTIONS(at) CONNECTION_OPTIONS_IN("", at)
// clang-format off
#define CONNECTION_OPTIONS_IN(prefix, at)                                                                              \
    CONNECTION_PASSWORD_OPTIONS_IN(prefix, at),                                                                        \
    {prefix "identity", OPT_CHOICE, OPT_NO_FINGERPRINT, (at) + offsetof(struct connection_config, identity), "none",   \
     (const char *const[]){"none", "workload", NULL},                                                                  \
     .help = "`workload` logs in to Amazon RDS or MSK with the pod's IAM role, in place of a password."},              \
    {prefix "region", OPT_STRING, OPT_NO_FINGERPRINT, (at) + offsetof(struct connection_config, region),               \
     .help = "The AWS region for `identity`, if neither the host name nor `AWS_REGION` gives it."}

/* The same for a driver without workload identity. */
#define CONNECTION_PASSWORD_OPTIONS_IN(prefix, at)                                                                     \
    {prefix "password", OPT_STRING, OPT_SECRET, (at) + offsetof(struct connection_config, password),                   \
     .help = "The account's password."},                                                                               \
    {prefix "caFile", OPT_PATH, OPT_NO_FINGERPRINT, (at) + offsetof(struct connection_config, ca_file),                \
     .help = "PEM file of the CA that signed the server's certificate, in place of the system's roots."},              \
    {prefix "certFile", OPT_PATH, OPT_NO_FINGERPRINT, (at) + offsetof(struct connection_config, cert_file),            \
     .help = "PEM file of a client certificate."},                                                                     \
    {prefix "keyFile", OPT_PATH, OPT_NO_FINGERPRINT, (at) + offsetof(struct connection_config, key_file),              \
     .help = "PEM file of the client certificate's key."}
// clang-format on
