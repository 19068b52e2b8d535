/* Connections that stall, reset or are slow, and a spool file that is corrupted during the run. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/support/sync_fixture.h"

Test(network, a_truncated_read_sends_nothing)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_SQLITE, 5000);
    struct proxy *proxy = fixture_proxy_source(fixture);
    proxy_set_rule(proxy, (struct proxy_rule){PROXY_RESET, .after_bytes = 50000});
    assert_summary(assert_error(fixture_run(fixture), 1, "source"), "requests=0");
    proxy_set_rule(proxy, (struct proxy_rule){0});
    assert_ok(fixture_run(fixture), "added=5000");
}

Test(network, a_source_that_stalls_times_out)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_SQLITE, 5000);
    struct proxy *proxy = fixture_proxy_source(fixture);
    proxy_set_rule(proxy, (struct proxy_rule){.action = PROXY_STALL});
    fixture->keys = "timeouts: {read: 500ms}";
    assert_error(fixture_run(fixture), 1, "timeouts.read");
    proxy_set_rule(proxy, (struct proxy_rule){PROXY_STALL, .after_bytes = 50000});
    fixture->keys = "timeouts: {run: 2s}";
    assert_summary(assert_error(fixture_run(fixture), 1, "timeouts.run"), "requests=0");
}

Test(network, a_state_database_that_stalls_times_out)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_POSTGRES, 3);
    struct proxy *proxy = fixture_proxy_state(fixture);
    proxy_set_rule(proxy, (struct proxy_rule){PROXY_STALL, .after_text = "COPY spillway_pages"});
    fixture->keys = "timeouts: {read: 1s}";
    assert_summary(assert_error(fixture_run(fixture), 1, "timeouts.read"), "requests=0");
    proxy_set_rule(proxy, (struct proxy_rule){0});
    fixture_recover(fixture);
    fixture->keys = "";
    assert_ok(fixture_run(fixture), "added=3");
}

Test(network, a_signal_ends_a_run_whose_state_database_stalls)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_POSTGRES, 3);
    struct proxy *proxy = fixture_proxy_state(fixture);
    fixture->keys = "timeouts: {read: 1h}";
    proxy_set_rule(proxy, (struct proxy_rule){PROXY_STALL, .after_text = "COPY spillway_pages"});
    struct process *run = fixture_start_run(fixture);
    WAIT_UNTIL(proxy_is_triggered(proxy));
    process_signal(run, SIGTERM);
    assert_exit(run, 143);
    assert_text(list_test_directory("spool"), "");
}

Test(network, a_run_survives_a_short_outage_of_the_state_database)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_POSTGRES, 4);
    struct proxy *proxy = fixture_proxy_state(fixture);
    fixture->destination_options = "batch: {rows: 1}, concurrency: 1";
    struct process *run = start_run_until_fault(fixture, FAULT_HOLD, 0);
    proxy_set_rule(proxy, (struct proxy_rule){.action = PROXY_RESET});
    WAIT_UNTIL(strstr(read_test_file(run->err_path), "cannot write to the state database"));
    proxy_set_rule(proxy, (struct proxy_rule){0});
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    assert_ok(run, "added=4");
    assert_ok(fixture_run(fixture), "requests=0");
}

Test(network, an_idle_state_connection_that_was_dropped_is_reopened)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_POSTGRES, 4);
    struct process *run = start_run_until_fault(fixture, FAULT_HOLD, 0);
    db_exec(fixture->state, "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = "
                            "current_database() AND application_name LIKE 'spillway state%%'");
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    assert_ok(run, "added=4");
    assert_ok(fixture_run(fixture), "requests=0");
}

Test(network, slow_databases_only_take_longer)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_POSTGRES, 20000);
    proxy_set_rule(fixture_proxy_source(fixture), (struct proxy_rule){.delay_ms = 30});
    proxy_set_rule(fixture_proxy_state(fixture), (struct proxy_rule){.delay_ms = 30});
    assert_ok(fixture_run(fixture), "added=20000");
    assert_mirrored(fixture);
}

static void stream_forever(const struct request *request, struct response *response, void *context)
{
    (void)request, (void)context;
    while (response_stream(response, span_from_string(" ")) && response_pause(response, 50))
        continue;
}

Test(network, an_endless_response_times_out)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    fixture->keys = "timeouts: {read: 500ms}";
    fixture->destination_options = "retry: {for: 1ms}";
    receiver_set_handler(fixture->api, stream_forever, NULL);
    assert_summary(assert_error(fixture_run(fixture), 1, "timeouts.read"), "added=0 owed=2");
}

Test(spool, a_corrupt_block_is_never_sent)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 20000);
    fixture->destination_options = "concurrency: 1";
    struct process *run = start_run_until_fault(fixture, FAULT_HOLD, 0);
    const char *path = get_test_path(format_text("spool/%s/0", list_test_directory("spool")));
    struct span bytes = read_test_file_bytes(path);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int(pwrite(fd, &(char){(char)(bytes.data[bytes.len - 100] ^ 1)}, 1, (off_t)bytes.len - 100), 1);
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    assert_error(run, 1, "damaged");
    assert_that(receiver_get_size(fixture->api) < 20000);
    assert_exit(fixture_run(fixture), 0);
    assert_mirrored(fixture);
}
