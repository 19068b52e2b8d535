/* `run --every`. */
#include "tests/workspace/workspace_fixture.h"

#define MODEL_PATH "ws/models/a.yaml"

static bool has_record(struct receiver *api, const char *key, const char *part)
{
    return receiver_get(api, key) && strstr(receiver_get(api, key), part);
}

static struct process *stop_run(struct process *run)
{
    process_signal(run, SIGTERM);
    return assert_exit(process_wait(run), 143);
}

static const char *get_lease_holder(void)
{
    return summary_get_text(spillway("status", MODEL_PATH, "--json"), "leases.0.holder");
}

static void check_changes_are_sent(const char *path)
{
    struct workspace_fixture fixture = open_workspace(2, "");
    write_workspace_model("a", "");
    struct process *run = spillway_start("run", path, "--every", "100ms", "--full", "--json");
    WAIT_UNTIL(receiver_get_size(fixture.api) == 2);
    db_exec(fixture.db, "UPDATE t SET v = 'b' WHERE id = 1");
    WAIT_UNTIL(has_record(fixture.api, "1", "\"b\""));
    const char *holder = get_lease_holder();
    sleep_ms(500);
    assert_text(get_lease_holder(), holder);
    stop_run(run);
    assert_int(receiver_get_record_count(fixture.api), 3);
    assert_int(count_substring(run->err, "done in"), 2);
    assert_int(count_substring(run->out, "\"status\":\"ok\""), 2);
    assert_int(count_substring(spillway("history", MODEL_PATH, "--json")->out, "\"status\":\"ok\""), 2);
    assert_ok(spillway("status", MODEL_PATH, "--json"), "leases=[]");
}

Test(repeating, a_model_keeps_its_lease_and_is_silent_when_idle)
{
    check_changes_are_sent(MODEL_PATH);
}

Test(repeating, a_directory_keeps_its_leases_and_is_silent_when_idle)
{
    check_changes_are_sent("ws");
}

static void check_reload(const char *path)
{
    struct workspace_fixture fixture = open_workspace(1, "auth: {bearer: '${secret:token}'}");
    write_secret("token", "first-token");
    write_test_file(MODEL_PATH, "query: {file: a.sql}");
    write_test_file("ws/models/a.sql", "SELECT id, v FROM t");
    struct process *run = spillway_start("run", path, "--every", "100ms");
    WAIT_UNTIL(receiver_get_size(fixture.api));
    replace_test_file("ws/models/a.sql", "SELECT id, v, 'edited' AS w FROM t");
    WAIT_UNTIL(has_record(fixture.api, "1", "edited"));
    WAIT_UNTIL(count_substring(read_test_file(run->err_path), "done in") == 2);
    int reload_count = count_substring(read_test_file(run->err_path), "reloading");
    replace_test_file("secrets/token", "second-token");
    WAIT_UNTIL(count_substring(read_test_file(run->err_path), "reloading") > reload_count);
    db_exec(fixture.db, "INSERT INTO t VALUES (2, 'a')");
    WAIT_UNTIL(receiver_get_size(fixture.api) == 2);
    assert_contains(receiver_get_request(fixture.api, 2)->head, "second-token");
    replace_test_file(MODEL_PATH, "query: DELETE FROM t");
    assert_exit(process_wait(run), 2);
}

Test(repeating, a_model_is_reloaded_until_it_is_invalid)
{
    check_reload(MODEL_PATH);
}

Test(repeating, a_directory_is_reloaded_until_every_model_is_invalid)
{
    check_reload("ws");
}

static void fail_requests(const struct request *request, struct response *response, void *is_failing)
{
    (void)request;
    if (*(bool *)is_failing)
        response->status = 503;
}

Test(repeating, a_transient_failure_is_retried_with_backoff)
{
    struct workspace_fixture fixture = open_workspace(1, "retry: {for: 1ms}");
    bool is_failing = true;
    receiver_set_handler(fixture.api, fail_requests, &is_failing);
    write_workspace_model("a", "");
    int64_t start_ms = clock_get_ms();
    struct process *run = spillway_start("run", MODEL_PATH, "--every", "100ms");
    WAIT_UNTIL(count_substring(read_test_file(run->err_path), "\"level\":\"error\"") >= 3);
    assert_that(clock_get_ms() - start_ms >= 500 + 1000);
    server_lock(fixture.api->server);
    is_failing = false;
    server_unlock(fixture.api->server);
    WAIT_UNTIL(receiver_get_size(fixture.api));
    stop_run(run);
}

Test(repeating, a_failing_model_stops_no_other_and_a_new_one_starts)
{
    struct workspace_fixture fixture = open_workspace(1, "");
    write_test_file(MODEL_PATH, "query: SELECT * FROM absent");
    write_workspace_model("b", "dependsOn: a");
    write_workspace_model("c", "");
    struct process *run = spillway_start("run", "ws", "--every", "100ms");
    WAIT_UNTIL(receiver_get_request_count(fixture.api) == 1);
    write_workspace_model("d", "");
    WAIT_UNTIL(receiver_get_request_count(fixture.api) == 2);
    write_workspace_model("a", "");
    WAIT_UNTIL(receiver_get_request_count(fixture.api) == 4);
    assert_text(get_request_models(fixture.api), "c d a b");
    stop_run(run);
}

Test(repeating, refuses_invalid_intervals)
{
    assert_error(spillway("run", "--every", "99ms", "--json"), 2, "100ms");
    assert_error(spillway("run", "--every", "5", "--json"), 2, "unit");
    assert_error(spillway("run", "--every", "5s", "--key", "1", "--json"), 2, "conflicts");
}
