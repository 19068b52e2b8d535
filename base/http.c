#include "base/http.h"

#include <openssl/x509.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/retry.h"
#include "base/text.h"
#include "base/url.h"

struct http_client {
    struct http_settings settings;
    CURLM *multi;
    CURL *handle;
    struct buf received;
    int64_t idle_timeout_ms;
    int64_t deadline_ms; /* the deadline of a cleanup request; else 0 */
    bool running;
    struct error *failure; /* kept until the bytes before it have been read */
};

CURL *http_new_handle(const struct http_settings *settings)
{
    CURL *handle = curl_easy_init();
    if (!handle)
        exit_immediately("libcurl could not start", 1);
    const char *system_roots = getenv(X509_get_default_cert_file_env());
    long probe_seconds = MAX(1, settings->timeout_ms / 10000); /* ten unanswered probes end a connection */
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "spillway/" SPILLWAY_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)settings->timeout_ms);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, probe_seconds);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, probe_seconds);
    curl_easy_setopt(handle, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, settings->key_file);
    if (settings->ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    } else if (system_roots && *system_roots) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, system_roots);
    }
    return handle;
}

void http_set_request(CURL *handle, const char *method, const char *url, struct span body)
{
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, method && strcmp(method, "HEAD") == 0 ? CURLOPT_NOBODY : CURLOPT_HTTPGET, 1L);
    if (body.data) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.data);
    }
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
}

struct curl_slist *http_add_header(struct curl_slist *list, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *line = mem_vprintf(format, values);
    va_end(values);
    /* A line break in a value must not start another header. */
    for (char *at = line; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    list = curl_slist_append(list, line);
    free(line);
    if (!list)
        exit_immediately("out of memory", 1);
    return list;
}

const char *http_get_response_header(CURL *handle, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(handle, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : NULL;
}

static struct error *new_proxy_error(enum error_code error_code, const char *origin, long status)
{
    return error_new(status == 407 ? ERROR_AUTH : error_code, http_is_transient(status) ? RETRY_LATER : RETRY_NEVER,
                     "check https_proxy, its credentials and the hosts that it allows; or list this one in no_proxy",
                     "the proxy answered %ld to a connection to %s", status, origin);
}

/* libcurl has one code for a chain that OpenSSL refuses and for a name that does not match. */
static struct error *new_certificate_error(CURL *handle, enum error_code code, const char *origin)
{
    long status = X509_V_OK;
    curl_easy_getinfo(handle, CURLINFO_SSL_VERIFYRESULT, &status);
    if (status == X509_V_OK || status == X509_V_ERR_UNSPECIFIED)
        return error_new(code, RETRY_NEVER, "use a host name in the URL that the certificate lists",
                         "the certificate of %s does not name that host", origin);
    bool dated = status == X509_V_ERR_CERT_HAS_EXPIRED || status == X509_V_ERR_CERT_NOT_YET_VALID;
    return error_new(code, RETRY_NEVER,
                     dated ? "renew it, or check this machine's clock"
                           : "beside the URL, set caFile to the CA that signed it",
                     "the certificate of %s cannot be trusted: %s", origin, X509_verify_cert_error_string(status));
}

struct error *http_new_transfer_error(CURL *handle, CURLcode result, const struct http_settings *settings)
{
    enum error_code code = settings->error_code;
    enum retry retry = RETRY_NEVER;
    const char *hint = NULL;
    switch (result) {
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        hint = "check that caFile, certFile and keyFile are readable PEM files";
        break;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        hint = "check the URL, and that the port speaks HTTP";
        break;
    case CURLE_OPERATION_TIMEDOUT:
        code = ERROR_TIMEOUT;
        retry = RETRY_LATER;
        hint = "check that the server is up and reachable, or raise timeouts.read";
        break;
    case CURLE_SSL_CONNECT_ERROR:
        retry = RETRY_LATER;
        hint = "check that the port speaks TLS (https://), and whether it requires a client certificate";
        break;
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR: /* in TLS 1.3, this is also how a client's certificate is refused */
        retry = RETRY_LATER;
        hint = "the server closed the connection: check its log, and whether it requires a client certificate";
        break;
    default:
        retry = RETRY_LATER;
        hint = "check the URL's host and port, and that the server, or the proxy if one is set, is up and reachable";
    }
    const char *url = NULL;
    long os_error = 0;
    long tunnel = 0;
    curl_easy_getinfo(handle, CURLINFO_HTTP_CONNECTCODE, &tunnel);
    curl_easy_getinfo(handle, CURLINFO_EFFECTIVE_URL, &url);
    curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &os_error);
    char *origin = url_get_origin(url ? url : "");
    bool explained = os_error && result == CURLE_COULDNT_CONNECT;
    struct error *err =
        tunnel >= 300 ? new_proxy_error(settings->error_code, origin, tunnel)
        : result == CURLE_PEER_FAILED_VERIFICATION
            ? new_certificate_error(handle, code, origin)
            : error_new(code, retry, hint, "the request to %s failed: %s%s%s", origin, curl_easy_strerror(result),
                        explained ? ": " : "", explained ? strerror((int)os_error) : "");
    free(origin);
    return err;
}

bool http_is_transient(long status)
{
    return status == 408 || status == 425 || status == 429 || (status >= 500 && status < 600);
}

int64_t http_get_retry_after_ms(CURL *handle)
{
    const char *text = http_get_response_header(handle, "Retry-After");
    if (!text)
        return -1;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end != text && !*end)
        return seconds >= 0 ? (int64_t)(MIN(seconds, 1e9) * 1000) : -1;
    time_t date = curl_getdate(text, NULL);
    int64_t wait = (int64_t)date * 1000 - clock_get_wall_ms();
    return date < 0 ? -1 : MAX(0, wait);
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    buf_append(&client->received, data, size * count);
    return size * count;
}

struct http_client *http_client_new(const struct http_settings *settings)
{
    struct http_client *client = mem_new(sizeof(*client));
    client->settings = *settings;
    client->handle = http_new_handle(settings);
    client->multi = curl_multi_init();
    curl_easy_setopt(client->handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(client->handle, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(client->handle, CURLOPT_BUFFERSIZE, 48L * 1024); /* one curl_multi_perform may fill it 100 times */
    return client;
}

static void abort_transfer(struct http_client *client)
{
    curl_multi_remove_handle(client->multi, client->handle);
    error_free(client->failure);
    client->failure = NULL;
    client->running = false;
    client->received.len = 0;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    abort_transfer(client);
    curl_easy_cleanup(client->handle);
    curl_multi_cleanup(client->multi);
    buf_free(&client->received);
    free(client);
}

CURL *http_client_get_handle(struct http_client *client)
{
    return client->handle;
}

/* Runs the transfer until part of the body has arrived or the transfer has ended. */
static struct error *run_transfer(struct http_client *client)
{
    int64_t deadline_ms = client->deadline_ms ? client->deadline_ms : clock_get_ms() + client->idle_timeout_ms;
    for (bool first = true; client->running && !client->received.len; first = false) {
        struct error *err = client->deadline_ms ? NULL : cancel_check();
        if (err)
            return err;
        if (clock_get_ms() >= deadline_ms)
            return http_new_transfer_error(client->handle, CURLE_OPERATION_TIMEDOUT, &client->settings);
        if (!first)
            curl_multi_poll(client->multi, NULL, 0, CANCEL_POLL_MS, NULL);
        int count = 0;
        curl_multi_perform(client->multi, &count);
        const CURLMsg *message = curl_multi_info_read(client->multi, &count);
        if (message && message->data.result != CURLE_OK)
            client->failure = http_new_transfer_error(client->handle, message->data.result, &client->settings);
        client->running = !message;
    }
    return client->failure && !client->received.len ? error_copy(client->failure) : NULL;
}

struct error *http_start(struct http_client *client, const struct http_request *request, long *status)
{
    abort_transfer(client);
    http_set_request(client->handle, request->method, request->url, request->body);
    curl_easy_setopt(client->handle, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(client->handle, CURLOPT_ACCEPT_ENCODING, request->compressed ? "gzip" : NULL);
    client->idle_timeout_ms = request->idle_timeout_ms ? request->idle_timeout_ms : client->settings.timeout_ms;
    client->deadline_ms = request->cleanup ? clock_get_ms() + CANCEL_CLEANUP_MS : 0;
    client->running = true;
    curl_multi_add_handle(client->multi, client->handle);
    struct error *err = run_transfer(client);
    *status = 0;
    curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, status);
    return err;
}

struct error *http_read(struct http_client *client, struct buf *out, bool *done)
{
    struct error *err = run_transfer(client);
    buf_append_span(out, buf_get_span(&client->received));
    client->received.len = 0;
    *done = !client->running && !client->failure;
    return err;
}

struct error *http_call(struct http_client *client, const struct http_request *request, long *status,
                        struct buf *response)
{
    struct error *err = http_start(client, request, status);
    response->len = 0;
    for (bool done = false; !err && !done;) {
        err = http_read(client, response, &done);
        if (!err && response->len > HTTP_RESPONSE_MAX)
            err = error_new(ERROR_LIMIT, RETRY_NEVER, "check that the URL is the API's own",
                            "a response is larger than %d MiB", HTTP_RESPONSE_MAX >> 20);
    }
    return err;
}

struct error *http_call_with_retry(struct http_client *client, const struct http_request *request,
                                   int64_t retry_timeout_ms, long *status, struct buf *response)
{
    struct retry_state retry = {.budget_ms = retry_timeout_ms};
    for (;;) {
        struct error *err = http_call(client, request, status, response);
        if (!err && !http_is_transient(*status))
            return NULL;
        int64_t retry_after_ms = err ? -1 : http_get_retry_after_ms(client->handle);
        struct error *status_error =
            err ? NULL : error_new(client->settings.error_code, RETRY_LATER, NULL, "HTTP status %ld", *status);
        err = retry_wait(&retry, err ? err : status_error, retry_after_ms);
        if (err && err != status_error)
            return err;
        if (err) {
            error_free(err); /* the caller reports the last response */
            return NULL;
        }
    }
}
