/* The other suites rely on these helpers to inject exactly the requested faults. */
#include "tests/support/support.h"

#define CURL "curl", "-sS", "--max-time", "30"

Test(receiver, applies_records_and_deletes)
{
    struct receiver *receiver = receiver_start((struct receiver_options){0});
    assert_exit(run_command(CURL, "-d", "[{\"id\":10,\"n\":1.50},{\"id\":\"9\"}]", receiver->url), 0);
    assert_text(receiver_take_changes(receiver), "+9 +10");
    assert_exit(run_command(CURL, "-H", "Transfer-Encoding: chunked", "-d", "{\"id\":9}\n", receiver->delete_url), 0);
    assert_text(receiver_take_changes(receiver), "-9");
    assert_text(receiver_dump(receiver), "{\"id\":10,\"n\":1.50}\n");
    assert_text(request_get_header(receiver_get_request(receiver, 1), "transfer-encoding"), "chunked");
}

static void inject_requested_fault(const struct request *request, struct response *response, void *context)
{
    (void)context;
    const char *fault = request_get_query(request, "fault");
    if (request_get_query(request, "stream"))
        response_stream(response, span_from_string("first "));
    buf_printf(&response->body, "hello%s", request->client_name);
    response->fault = fault ? (enum response_fault)strtol(fault, NULL, 10) : RESPONSE_COMPLETE;
    response->cut_at = 2;
}

Test(server, reuses_connections_and_injects_faults)
{
    struct server *server = server_start((struct server_options){.handler = inject_requested_fault});
    const char *url = server_get_url(server);
    assert_text(run_command(CURL, url, format_text("%s/?stream=1", url))->out, "hellofirst hello");
    assert_int(server_get_stats(server).connections, 1);
    assert_text(assert_exit(run_command(CURL, format_text("%s/?fault=%d", url, RESPONSE_TRUNCATE)), 18)->out, "he");
    assert_exit(run_command(CURL, format_text("%s/?fault=%d", url, RESPONSE_CLOSE)), 52);
    assert_exit(run_command(CURL, format_text("%s/?fault=%d", url, RESPONSE_RESET)), 56);
    assert_exit(run_command(CURL, "--max-time", "0.3", format_text("%s/?fault=%d", url, RESPONSE_HANG)), 28);
    server_stop(server);
}

Test(server, requires_a_client_certificate)
{
    const char *url =
        server_get_url(server_start((struct server_options){.handler = inject_requested_fault, .client_cert = true}));
    assert_that(run_command(CURL, "--cacert", require_env("TEST_CA"), url)->status != 0);
    struct process *curl = run_command(CURL, "--cacert", require_env("TEST_CA"), "--cert",
                                       require_env("TEST_CLIENT_CERT"), "--key", require_env("TEST_CLIENT_KEY"), url);
    assert_text(curl->out, "hellospillway");
}

Test(proxy, cuts_at_the_exact_byte_and_stalls)
{
    struct proxy *proxy =
        proxy_start(server_get_port(server_start((struct server_options){.handler = inject_requested_fault})));
    const char *url = format_text("http://127.0.0.1:%d", proxy_get_port(proxy));
    size_t response_len = strlen(run_command(CURL, "-i", url)->out);
    proxy_set_rule(proxy, (struct proxy_rule){.action = PROXY_RESET, .after_bytes = response_len - 1});
    assert_text(run_command(CURL, url)->out, "hell");
    proxy_set_rule(proxy, (struct proxy_rule){.action = PROXY_STALL});
    assert_exit(run_command(CURL, "--max-time", "0.3", url), 28);
}

Test(database, postgres_and_sqlite_format_rows_identically)
{
    struct test_db *dbs[] = {db_postgres(), db_sqlite("test.db")};
    for (size_t i = 0; i < COUNT(dbs); i++) {
        db_exec(dbs[i], "CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'a'), (2, NULL)");
        assert_text(db_query(db_connect(dbs[i]), "SELECT * FROM t ORDER BY id"), "1|a\n2|NULL");
    }
}

Test(database, accepts_verified_tls_and_pooled_connections)
{
    struct test_db *db = db_postgres();
    setenv("PGPASSWORD", require_env("TEST_PG_PASSWORD"), 1);
    assert_exit(run_command("psql",
                            format_text("%s?sslmode=verify-full&sslrootcert=%s", db->url, require_env("TEST_CA")), "-c",
                            ""),
                0);
    assert_exit(
        run_command("psql", format_text("%s?port=%s", db->url, require_env("TEST_PGBOUNCER_PORT")), "-c", "SELECT 1"),
        0);
}

Test(process, reports_signals_and_memory)
{
    struct process *sleeper = process_start(ARGS("sleep", "60"), (struct process_options){0});
    assert_that(process_is_running(sleeper));
    assert_exit(process_kill(sleeper), -SIGKILL);
    assert_that(sleeper->peak_kib > 0 && sleeper->peak_kib < 8192);
}
