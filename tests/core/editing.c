/* Editing a model needs no manual step. */
#include "tests/support/sync_fixture.h"

static struct sync_fixture *new_synced_fixture(enum database_kind source)
{
    struct sync_fixture *fixture = fixture_new(source, DATABASE_SQLITE, 3);
    fixture->query = "SELECT id, plan FROM t";
    fixture->keys = "mode: mirror\ncursor: {column: id, lookback: 0s}";
    assert_text(run_and_get_changes(fixture), "+1 +2 +3");
    return fixture;
}

Test(editing, a_new_query_causes_a_full_scan_and_sends_differences)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_SQLITE);
    fixture->query = "SELECT id, CASE id WHEN 1 THEN 'b' ELSE plan END AS plan FROM t WHERE id <> 2";
    assert_text(run_and_get_changes(fixture), "-2 +1");
    assert_ok(fixture_run(fixture), "wholeRead=false requests=0");
}

Test(editing, a_new_column_under_select_star_is_detected)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_SQLITE);
    fixture->query = "SELECT * FROM t";
    assert_text(run_and_get_changes(fixture), "+1 +2 +3");
    db_exec(fixture->db, "ALTER TABLE t ADD COLUMN city text");
    assert_text(run_and_get_changes(fixture), "+1 +2 +3");
}

Test(editing, an_edit_that_is_undone_after_a_kill_is_undone_at_the_api)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_SQLITE);
    fixture->query = "SELECT id, 'wrong' AS plan FROM t UNION ALL SELECT 0, 'stray'";
    fixture_kill_run(fixture, start_run_until_fault(fixture, FAULT_DROP_RESPONSE, 0));
    fixture->query = "SELECT id, plan FROM t";
    assert_exit(fixture_run(fixture), 0);
    assert_mirrored(fixture);
}

Test(editing, a_new_source_or_cursor_causes_a_full_scan)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_SQLITE);
    db_exec(fixture->db, "UPDATE t SET plan = 'b' WHERE id = 1; VACUUM INTO '%s'", get_test_path("copy.db"));
    fixture->source_keys = "url: 'sqlite:copy.db'";
    assert_text(run_and_get_changes(fixture), "+1");
    fixture->keys = "mode: mirror\ncursor: {column: id, lookback: 0s, start: 0}";
    assert_ok(fixture_run(fixture), "wholeRead=true requests=0");
}

Test(editing, a_new_destination_gets_every_row)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_SQLITE);
    fixture->destination =
        format_text("url: '%s/v2', delete: {url: '%s'}", fixture->api->url, fixture->api->delete_url);
    assert_ok(fixture_run(fixture), "added=3");
    fixture->destination_options = "account: other";
    assert_ok(fixture_run(fixture), "added=3");
    assert_ok(fixture_run(fixture), "requests=0");
}

Test(editing, tuning_and_a_rotated_secret_send_nothing)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_SQLITE);
    fixture->destination_options = "batch: {rows: 7}, concurrency: 2";
    write_secret("api-token", "another-token");
    assert_ok(fixture_run(fixture), "wholeRead=false requests=0");
}

Test(editing, changing_upsert_to_mirror_deletes_earlier_missing_keys)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    assert_text(run_and_get_changes(fixture), "+1 +2");
    db_exec(fixture->db, "DELETE FROM t WHERE id = 2");
    assert_text(run_and_get_changes(fixture), "");
    fixture->keys = "mode: mirror";
    assert_text(run_and_get_changes(fixture), "-2");
}

Test(editing, another_key_is_refused_until_a_reset)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    fixture->keys = "mode: mirror";
    fixture->key = "[id, plan]";
    assert_text(run_and_get_changes(fixture), "+1 +2");
    fixture->key = "[plan, id]";
    assert_summary(assert_error(fixture_run(fixture), 2, "spillway reset"), "requests=0");
    assert_exit(spillway("reset", "model.yaml", "--yes"), 0);
    assert_text(run_and_get_changes(fixture), "+1 +2");
}

Test(editing, a_widened_key_keeps_its_identity)
{
    struct sync_fixture *fixture = new_synced_fixture(DATABASE_POSTGRES);
    db_exec(fixture->db, "ALTER TABLE t ALTER id TYPE bigint");
    assert_ok(fixture_run(fixture), "added=0 changed=3 removed=0");
}

Test(editing, a_key_can_be_added_to_a_model_without_one)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    fixture->key = NULL;
    fixture_inject_fault(fixture, FAULT_REJECT, 0);
    assert_exit(fixture_run(fixture), 3);
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    fixture->key = "id";
    fixture->keys = "mode: mirror";
    assert_text(run_and_get_changes(fixture), "+1 +2");
    assert_ok(fixture_run(fixture), "requests=0 owed=0");
}
