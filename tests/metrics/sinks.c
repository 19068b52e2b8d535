/* A failure to publish metrics never changes the result of a run. */
#include <sys/stat.h>

#include "tests/support/support.h"

/* Returns the log. The model needs no state database. */
static const char *run_with_metrics(const char *metrics)
{
    write_model("{name: t, source: {%s}, query: SELECT 1 AS id, destination: {url: 'file://%s'}, metrics: {%s}}",
                db_sqlite("source.db")->keys, get_test_path("out.csv"), metrics);
    return assert_ok(spillway(RUN), "status=ok read=1")->err;
}

static void respond_with_fault(const struct request *request, struct response *response, void *context)
{
    (void)context;
    if (strncmp(request->path, "/hang/", 6) == 0)
        response->fault = RESPONSE_HANG;
    else if (strncmp(request->path, "/reset/", 7) == 0)
        response->fault = RESPONSE_RESET;
    else
        response->status = 503;
}

Test(sinks, a_broken_gateway_is_a_warning)
{
    const char *url = server_get_url(server_start((struct server_options){.handler = respond_with_fault}));
    assert_contains(run_with_metrics(format_text("url: '%s'", url)), "answered 503");
    assert_contains(run_with_metrics(format_text("url: '%s/reset'", url)), "did not reach metrics.url");
    assert_contains(run_with_metrics(format_text("url: '%s/hang'", url)), "did not reach metrics.url");

    const char *log =
        run_with_metrics(format_text("url: 'http://me:s3cret@127.0.0.1:%d', file: m.prom", net_reserve_closed_port()));
    assert_contains(log, "did not reach metrics.url");
    assert_not_contains(log, "s3cret");
    assert_contains(read_test_file("m.prom"), "\nspillway_last_success_timestamp_seconds{");
}

static const char *last_head;

static void record_request_head(const struct request *request, struct response *response, void *context)
{
    (void)response, (void)context;
    last_head = format_text("%s", request->head);
}

Test(sinks, a_gateway_may_have_a_private_ca_and_a_password)
{
    struct server *gateway = server_start((struct server_options){.handler = record_request_head, .tls = true});
    write_secret("push", "s3cret");
    const char *url = format_text("url: 'https://me:${secret:push}@localhost:%d/push'", server_get_port(gateway));
    assert_contains(run_with_metrics(url), "did not reach metrics.url");
    assert_int(server_get_stats(gateway).requests, 0);

    assert_not_contains(run_with_metrics(format_text("%s, caFile: '%s'", url, require_env("TEST_CA"))), "metrics.url");
    assert_int(server_get_stats(gateway).requests, 1);
    assert_contains(last_head, "POST /push/metrics/job/spillway/tenant@base64/ZGVmYXVsdA/model@base64/dA/shard/0 ");
    assert_contains(last_head, "Basic bWU6czNjcmV0");
}

Test(sinks, a_file_that_cannot_be_written_is_a_warning)
{
    assert_contains(run_with_metrics("file: absent/m.prom"), "No such file or directory");
    assert_that(mkfifo(get_test_path("pipe"), 0600) == 0);
    assert_contains(run_with_metrics("file: pipe"), "not a plain file");
}

Test(sinks, another_programs_file_is_not_modified)
{
    write_test_file("theirs.prom", "backup_age_seconds 7\n");
    assert_contains(run_with_metrics("file: theirs.prom"), "other than Spillway's");
    assert_text(read_test_file("theirs.prom"), "backup_age_seconds 7\n");
}
