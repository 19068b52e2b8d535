/* Each invalid input gets one error with a hint, and the right exit code. */
#include "tests/support/sync_fixture.h"

Test(bad_input, an_invalid_model_is_refused_without_side_effects)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    const char *const cases[][2] = {
        {"mdoe: mirror", "model.yaml:6"},
        {"cursor: {colum: at}", "column"},
        {"mode: mirror\nmode: upsert", "model.yaml:7"},
        {"mode: mirorr", "mirror"},
        {"mode: [", "model.yaml:"},
        {"timeouts: {run: 90}", "timeouts.run"},
        {"maxDeletes: 150%", "maxDeletes"},
        {"dedupe: seq", "COLUMN desc"},
        {"dedupe: seq desc\ncursor: {column: at}", "dedupe"},
        {"mode: full\ncursor: {column: at}", "mode: full"},
        {"once: {id: x}", "once"},
        {"deleteColumn: ${secret:absent}", "absent"},
        {"deleteColumn: ${secret:../model.yaml}", "secret"},
        {"deleteColumn: ${env:SPILLWAY_TEST_UNSET}", "SPILLWAY_TEST_UNSET"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fixture->keys = cases[i][0];
        assert_error(fixture_run(fixture), 2, cases[i][1]);
    }
    fixture->keys = "";
    fixture->lease = "500ms";
    assert_error(fixture_run(fixture), 2, "state.lease");
    assert_int(receiver_get_request_count(fixture->api), 0);
    assert_text(db_query(fixture->state, "SELECT name FROM sqlite_master"), "");
}

Test(bad_input, a_mirror_needs_a_key_and_a_delete_request)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    fixture->keys = "mode: mirror";
    fixture->key = NULL;
    assert_error(fixture_run(fixture), 2, "primaryKey");
    fixture->key = "id";
    fixture->destination = format_text("url: '%s'", fixture->api->url);
    assert_error(fixture_run(fixture), 2, "destination.delete");
}

Test(bad_input, a_query_that_does_not_match_the_model_is_refused)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_SQLITE, 1);
    const char *const cases[][2] = {
        {"SELECT id FROM absent", "absent"},  {"SELECT id,, FROM t", "syntax"},
        {"SELECT plan FROM t", "primaryKey"}, {"SELECT id, plan, plan FROM t", "two columns"},
        {"SELECT 1.5::float AS id", "CAST("}, {"SELECT 1 AS id; DROP TABLE t", "more than one statement"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fixture->query = cases[i][0];
        assert_error(fixture_run(fixture), 2, cases[i][1]);
    }
}

Test(bad_input, an_unreachable_server_is_a_transient_error)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_POSTGRES, 1);
    struct sync_fixture down = *fixture;
    down.source_keys = db_get_keys_for_port(fixture->db, net_reserve_closed_port());
    assert_error(fixture_run(&down), 1, "source");
    down = *fixture;
    down.state_keys = db_get_keys_for_port(fixture->db, net_reserve_closed_port());
    assert_error(fixture_run(&down), 1, "state");
    down = *fixture;
    down.destination = format_text("url: 'http://127.0.0.1:%d/', retry: {for: 1ms}", net_reserve_closed_port());
    assert_error(fixture_run(&down), 1, "127.0.0.1");
    assert_text(run_and_get_changes(fixture), "+1");
}

Test(bad_input, invalid_arguments_are_refused)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    assert_error(fixture_run(fixture, "--ful"), 2, "--full");
    assert_error(fixture_run(fixture, "--shard", "2/2"), 2, "shard");
    assert_error(fixture_run(fixture, "--spool", "model.yaml/spool"), 2, "--spool");
    assert_error(spillway("run", "absent.yaml", "--json"), 2, "absent.yaml");
    assert_int(receiver_get_request_count(fixture->api), 0);
}

Test(bad_input, an_interpolated_value_stays_text)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    write_test_file("secrets/odd", "a\", mode: [x\r\n");
    setenv("SPILLWAY_TEST_VALUE", "${secret:odd}", 1);
    fixture->destination_options =
        "headers: {A: '${secret:odd}', B: 0755, C: no, D: '$${x}', E: '${env:SPILLWAY_TEST_VALUE}'}";
    assert_text(run_and_get_changes(fixture), "+1");
    assert_contains(receiver_get_request(fixture->api, 0)->head,
                    "A: a\", mode: [x\r\nB: 0755\r\nC: no\r\nD: ${x}\r\nE: ${secret:odd}\r\n");
}

Test(bad_input, logs_are_json_lines_without_a_terminal)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    fixture->query = "SELECT id FROM absent";
    fixture_write_model(fixture);
    char *rest = mem_copy_string(assert_exit(spillway("run", "model.yaml"), 2)->err);
    assert_int(count_substring(rest, "no such table"), 1);
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        check(json_is_valid(span_from_string(line)), "%s", line);
}
