#include "drivers/destination/http/connection_check.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/url.h"
#include "drivers/destination/http/authenticator.h"
#include "drivers/destination/http/credential_policy.h"
#include "drivers/destination/http/outcome.h"
#include "drivers/destination/http/request.h"

static void write_sample_url(const struct endpoint *endpoint, struct buf *out)
{
    for (size_t i = 0; i < endpoint->url_template.count; i++) {
        const struct url_part *part = &endpoint->url_template.parts[i];
        buf_append_span(out, part->kind == URL_TEXT ? part->text : span_from_string("0"));
    }
    /* Servers run their GET handler for a HEAD, and this route's handler may act on a row. */
    if (strcmp(endpoint->method, "GET") == 0) {
        char *origin = url_get_origin(buf_get_string(out));
        buf_set(out, span_from_string(origin));
        free(origin);
    }
}

/* Only a 401 proves that the credentials are wrong: gateways answer 403 to any method that they do not route. */
static struct error *interpret_status(const struct route *route, long status)
{
    const struct endpoint *endpoint = route->endpoint;
    bool is_checkable =
        !endpoint->signing_keys.len && !endpoint->uses.secret_count && !auth_config_uses_refresh_token(&endpoint->auth);
    if (status == 401 && is_checkable)
        return outcome_new_status_error(route, "HEAD", status, RETRY_NEVER, NULL);
    if (status == 403 || status / 100 == 3)
        log_warn("%s.url answered %ld to a HEAD, so the login was not checked; a run stops if its %s gets that too",
                 endpoint->section, status, endpoint->method);
    else if (!is_checkable || (status / 100 != 2 && credential_policy_has_credentials(endpoint)))
        log_warn("%s.url answered %ld to a HEAD, so the login was not checked", endpoint->section, status);
    return NULL;
}

struct error *connection_check_route(const struct route *route)
{
    /* A renewal may use up a refresh token, and only a run can store the next one. */
    bool may_renew = !auth_config_uses_refresh_token(&route->endpoint->auth);
    struct error *err = may_renew && authenticator_needs_renewal(route->authenticator)
                            ? authenticator_renew_token(route->authenticator, 0)
                            : NULL;
    if (err)
        return err;
    struct buf url = {0};
    struct buf response = {0};
    long status = 0;
    write_sample_url(route->endpoint, &url);
    const struct auth_request request = request_build_head(route, buf_get_string(&url));
    struct http_client *client = http_client_new(&route->http);
    err = http_call(client,
                    &(struct http_request){.method = request.method, .url = request.url, .headers = request.headers},
                    &status, &response);
    http_client_free(client);
    curl_slist_free_all(request.headers);
    buf_free(&url);
    buf_free(&response);
    return err ? err : interpret_status(route, status);
}
