/* One request to a token endpoint, and what the providers need to prepare it. */
#pragma once

#include "base/json.h"
#include "drivers/auth/credentials.h"

struct token_request {
    const char *url;
    struct buf body; /* empty: a GET. It is a form, unless `headers` has a Content-Type. */
    struct curl_slist *headers;
    bool is_node_local; /* a metadata server, so no proxy applies */

    /* The response. */
    long status;
    struct buf response;
    yyjson_doc *json; /* NULL if it is not JSON */
};

void token_request_add_field(struct token_request *request, const char *name, const char *value); /* skips NULL */

/* Any status is a success. It trusts the system's roots as well as ca_file, since a service with a private CA often
 * has a public identity provider. */
struct error *token_request_send(struct token_request *request, const struct credentials_settings *settings);

/* The string at a JSON Pointer, or "". */
const char *token_get_json_text(yyjson_doc *json, const char *pointer) NEVER_NULL;

/* Reads `access_token` and `expires_in` of a response as in RFC 6749, section 5. `issuer` and `hint` are for the error
 * if it has no token. */
struct error *token_request_read_bearer(const struct token_request *request, const char *issuer, const char *hint,
                                        struct token *token);

/* For a response without a token. `code` and `description` are the server's. */
struct error *token_request_new_error(const struct token_request *request, const char *issuer, const char *hint,
                                      struct span code, struct span description) NEVER_NULL;

void token_request_free(struct token_request *request);

const char *auth_get_variable(const char *name); /* NULL if the environment variable is unset or empty */

/* Reads a token that the kubelet rotates, without trailing white space, and registers it as a secret. `origin` names
 * the variable or key that holds `path`. */
struct error *auth_read_token_file(const char *path, const char *origin, struct buf *out);

/* Fails unless `url` is https, or http on loopback. */
struct error *auth_check_endpoint(const char *url, const char *origin);
