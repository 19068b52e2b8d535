/* The destination in a model is changed, and the change is reverted. */
#include "tests/support/sync_fixture.h"

static void fail_at_other_account(struct sync_fixture *fixture, const char *account)
{
    fixture->destination_options = format_text("account: %s, retry: {for: 1ms}", account);
    fixture_inject_fault(fixture, FAULT_UNAVAILABLE, 0);
    assert_error(fixture_run(fixture), 1, "503");
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    fixture->destination_options = "";
}

Test(destination_change, reverting_a_failed_change_repeats_no_event)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    fixture->keys = "mode: append";
    assert_text(run_and_get_changes(fixture), "+1 +2 +3");
    db_exec(fixture->db, "UPDATE t SET plan = 'b' WHERE id = 1");
    fixture_add_rows(fixture, 4, 4);
    fail_at_other_account(fixture, "typo");
    fail_at_other_account(fixture, "another-typo");
    assert_ok(fixture_run(fixture), "added=1 unchanged=3 owed=0");
    assert_text(receiver_take_changes(fixture->api), "+4");
    fixture->keys = "mode: upsert";
    assert_text(run_and_get_changes(fixture), "+1");
}

Test(destination_change, reverting_a_failed_change_repeats_no_pruned_event)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    fixture->keys = "mode: append\ncursor: {column: id, lookback: 0s, reconcileEvery: never}";
    assert_text(run_and_get_changes(fixture), "+1 +2 +3");
    assert_text(run_and_get_changes(fixture), "");
    fixture_add_rows(fixture, 4, 4);
    fail_at_other_account(fixture, "typo");
    assert_text(run_and_get_changes(fixture), "+4");
    assert_text(run_and_get_changes(fixture), "");
    fixture->destination_options = "account: new";
    assert_text(run_and_get_changes(fixture), "+1 +2 +3 +4");
    assert_text(run_and_get_changes(fixture), "");
}

static void assign_remote_ids(const struct request *request, struct response *response, void *context)
{
    (void)context;
    response_set_json(response, strstr(request->path, "typo") ? 404 : 200, "{\"id\":\"remote-%d\"}", request->number);
}

Test(destination_change, reverting_a_failed_change_keeps_remote_ids_and_pending_changes)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    receiver_set_handler(fixture->api, assign_remote_ids, NULL);
    fixture->keys = "mode: mirror";
    fixture->destination_options = format_text(
        "format: single, concurrency: 1, results: {id: id}, delete: {url: '%s/{$remoteId}'}", fixture->api->delete_url);
    const char *original = fixture->destination = format_text("url: '%s'", fixture->api->url);
    assert_ok(fixture_run(fixture), "added=3");
    db_exec(fixture->db, "UPDATE t SET plan = 'b' WHERE id = 1");
    fixture->destination = format_text("url: '%s/typo'", fixture->api->url);
    assert_error(fixture_run(fixture), 2, "404");
    db_exec(fixture->db, "DELETE FROM t WHERE id = 2");
    fixture->destination = original;
    size_t before = receiver_get_request_count(fixture->api);
    assert_ok(fixture_run(fixture), "added=0 changed=1 removed=1 unchanged=1");
    assert_text(receiver_get_request(fixture->api, before)->path, "/rows/delete/remote-2");
}

static void assert_delete_is_sent_after_revert(const char *keys, const char *query, const char *expected_changes)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    fixture->keys = keys;
    fixture->query = query;
    assert_text(run_and_get_changes(fixture), "+1 +2 +3");
    db_exec(fixture->db, "UPDATE t SET gone = 1 WHERE id = 2");
    fixture->keys = format_text("%s\nonce: {id: a, do: newDestination}", keys);
    fixture->destination_options = "account: typo, retry: {for: 1ms}, batch: {rows: 1}, concurrency: 1";
    fixture_inject_fault(fixture, FAULT_UNAVAILABLE, 1);
    assert_error(fixture_run(fixture), 1, "503");
    fail_at_other_account(fixture, "typo");
    (void)receiver_take_changes(fixture->api);
    fixture->keys = keys;
    assert_text(run_and_get_changes(fixture), expected_changes);
    assert_text(run_and_get_changes(fixture), "");
}

Test(destination_change, reverting_sends_a_delete_that_happened_in_between)
{
    /* Rows 1 and 3 went to the other address, which may be the same store. */
    assert_delete_is_sent_after_revert("mode: mirror", "SELECT id, plan FROM t WHERE gone IS NOT 1", "-2 +1 +3");
}

Test(destination_change, reverting_sends_a_soft_delete_that_happened_in_between)
{
    assert_delete_is_sent_after_revert("deleteColumn: gone", "SELECT id, plan, gone FROM t", "-2");
}

Test(destination_change, reverting_a_finished_change_sends_every_row)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    assert_text(run_and_get_changes(fixture), "+1 +2");
    db_exec(fixture->db, "DELETE FROM t WHERE id = 2");
    fixture->destination_options = "account: new";
    assert_text(run_and_get_changes(fixture), "+1");
    fixture_add_rows(fixture, 2, 2);
    fixture->destination_options = "";
    assert_text(run_and_get_changes(fixture), "+1 +2");
}

Test(destination_change, repeating_a_reverted_change_sends_every_row)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    assert_text(run_and_get_changes(fixture), "+1 +2");
    fail_at_other_account(fixture, "new");
    assert_text(run_and_get_changes(fixture), "");
    fail_at_other_account(fixture, "new");
    fixture->destination_options = "account: new";
    assert_text(run_and_get_changes(fixture), "+1 +2");
}

Test(destination_change, an_append_that_adopts_sends_only_later_rows)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    fixture->keys = "mode: append\ncursor: {column: id, lookback: 0s, reconcileEvery: never}";
    assert_exit(fixture_run(fixture, "--adopt"), 0);
    assert_text(run_and_get_changes(fixture), "");
    fail_at_other_account(fixture, "new");
    fixture->destination_options = "account: new";
    assert_ok(fixture_run(fixture, "--adopt"), "requests=0 owed=0");
    fixture_add_rows(fixture, 4, 4);
    assert_text(run_and_get_changes(fixture), "+4");
    fixture->query = "SELECT id, plan, seq FROM t";
    assert_text(run_and_get_changes(fixture), "");
}

Test(destination_change, deletes_within_max_deletes_are_still_within_it_after_a_revert)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1000);
    fixture->keys = "mode: mirror";
    assert_ok(fixture_run(fixture), "added=1000");
    db_exec(fixture->db, "DELETE FROM t WHERE id <= 180");
    fixture->destination_options = "account: typo";
    assert_summary(assert_error(fixture_run(fixture), 2, "--same-destination"), "requests=0");
    fixture->destination_options = "";
    assert_ok(fixture_run(fixture), "removed=180 unchanged=820");
}
