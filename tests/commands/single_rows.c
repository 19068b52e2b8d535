/* inspect, run --key, --limit, --retry-rejects, --reconcile, maxChanges, audit and --verbose. */
#include "tests/commands/command_fixture.h"

static void add_model_keys(const char *keys)
{
    write_model("%s%s\n", read_test_file("model.yaml"), keys);
}

static void reject_user_2(const struct request *request, struct response *response, void *context)
{
    (void)context;
    if (strstr(request->body.data, "\"user2\""))
        response_set_json(response, 422, "invalid email");
}

Test(inspect, shows_the_ledger_the_record_and_the_deliveries)
{
    struct sync_fixture fixture = open_sync_fixture(3);
    add_model_keys("audit: {payload: true}");
    assert_ok(RUN_ON_MODEL("inspect", "--key", "1", "--json"), "inLedger=false inSource=true deliveries=[]");
    receiver_set_handler(fixture.api, reject_user_2, NULL);
    assert_exit(spillway(RUN), 3);
    db_exec(fixture.db, "UPDATE customers SET email = 'new' WHERE id = 1; DELETE FROM customers WHERE id = 3");
    size_t request_count = receiver_get_request_count(fixture.api);
    assert_ok(RUN_ON_MODEL("inspect", "--key", "1", "--json"),
              "inLedger=true outcome=acked record.email=new deliveries.0.op=add deliveries.0.payload.email=user1");
    assert_ok(RUN_ON_MODEL("inspect", "--key", "2", "--json"),
              "outcome=rejected status=422 tries=1 deliveries.0.outcome=rejected deliveries.0.status=422");
    assert_ok(RUN_ON_MODEL("inspect", "--key", "3", "--json"), "outcome=acked inSource=false record=null");
    assert_ok(RUN_ON_MODEL("inspect", "--key", "9", "--json"), "outcome=unknown inSource=false");
    const char *text = assert_exit(RUN_ON_MODEL("inspect", "--key", "2"), 0)->out;
    assert_contains(text, "invalid email");
    assert_contains(text, "\nNext retry  next run\n");
    assert_int(receiver_get_request_count(fixture.api), request_count);
    assert_error(RUN_ON_MODEL("inspect", "--json"), 2, "--key");
    assert_exit(RUN_ON_MODEL("inspect", "--key", "1' OR '1"), 2);
}

Test(audit, stores_row_values_only_with_payload)
{
    struct sync_fixture fixture = open_sync_fixture(2);
    assert_ok(spillway(RUN), "added=2");
    assert_ok(RUN_ON_MODEL("inspect", "--key", "1", "--json"), "deliveries=[]");
    add_model_keys("audit: {}");
    assert_exit(spillway(RUN, "--key", "2"), 0);
    assert_text(db_query(fixture.db, "SELECT model, key, outcome, record FROM spillway_deliveries"),
                "shop|2|acked|NULL");
}

Test(run_key, sends_only_those_keys_and_keeps_the_cursor)
{
    struct sync_fixture fixture = open_sync_fixture(4);
    assert_ok(spillway(RUN), "added=4");
    receiver_take_changes(fixture.api);
    db_exec(fixture.db, "UPDATE customers SET email = 'new', updated_at = '2025-02-01Z' WHERE id IN (2, 3)");
    assert_exit(spillway(RUN, "--key", "1", "--key", "2"), 0);
    assert_text(receiver_take_changes(fixture.api), "+1 +2");
    assert_ok(RUN_ON_MODEL("status", "--json"), "cursor=2025-01-01T00:00:00Z rows=4");
    assert_ok(spillway(RUN), "changed=1");
    assert_text(receiver_take_changes(fixture.api), "+3");
}

Test(run_limit, ends_as_partial_and_the_next_run_sends_the_rest)
{
    struct sync_fixture fixture = open_sync_fixture(10);
    assert_ok(spillway(RUN, "--limit", "3"), "status=partial added=3");
    assert_ok(spillway(RUN), "status=ok added=7");
    assert_int(receiver_get_record_count(fixture.api), 10);
    assert_error(spillway(RUN, "--limit", "0"), 2, "from 1");
}

Test(retry_rejects, ignores_the_backoff)
{
    struct sync_fixture fixture = open_sync_fixture(3);
    receiver_set_handler(fixture.api, reject_user_2, NULL);
    for (int i = 0; i < 5; i++)
        spillway(RUN);
    receiver_set_handler(fixture.api, NULL, NULL);
    assert_ok(spillway(RUN), "requests=0 owed=1");
    assert_contains(summary_get_text(RUN_ON_MODEL("rejects", "--json"), "rejects.0.nextRetry"), "Z");
    assert_ok(spillway(RUN, "--retry-rejects"), "added=1 owed=0");
}

Test(reconcile, scans_fully_and_sends_only_differences)
{
    struct sync_fixture fixture = open_sync_fixture(5);
    assert_ok(spillway(RUN), "added=5");
    db_exec(fixture.db, "DELETE FROM customers WHERE id = 1");
    assert_ok(spillway(RUN), "removed=0 wholeRead=false");
    assert_ok(spillway(RUN, "--reconcile"), "removed=1 changed=0 wholeRead=true");
    db_exec(fixture.db, "DELETE FROM customers WHERE id = 2");
    add_model_keys("once: {id: a, do: reconcile}");
    assert_ok(spillway(RUN), "removed=1 changed=0");
}

Test(max_changes, refuses_a_larger_share_until_it_is_allowed)
{
    struct sync_fixture fixture = open_sync_fixture(10);
    add_model_keys("maxChanges: 30%");
    assert_ok(spillway(RUN), "added=10");
    db_exec(fixture.db, "UPDATE customers SET email = 'a' WHERE id <= 3");
    assert_ok(spillway(RUN), "changed=3");
    db_exec(fixture.db, "UPDATE customers SET email = 'b' WHERE id <= 4");
    assert_error(spillway(RUN), 2, "maxChanges");
    assert_int(receiver_get_record_count(fixture.api), 13);
    assert_ok(spillway(RUN, "--allow-deletes"), "changed=4");
}

Test(verbose, logs_statements_and_requests_without_secrets_or_row_values)
{
    struct sync_fixture fixture = open_sync_fixture(2);
    write_secret("token", "tok-3f9a77c1");
    write_sync_model(&fixture, "shop", "auth: {bearer: '${secret:token}'}");
    const char *log = assert_ok(spillway(RUN, "--verbose"), "added=2")->err;
    assert_contains(log, "full scan");
    assert_contains(log, "TABLE customers");
    assert_contains(log, "200");
    assert_not_contains(log, "tok-3f9a77c1");
    assert_not_contains(log, "user1");
    assert_not_contains(spillway(RUN, "--full")->err, "debug");
}

static void reject_by_parity(const struct request *request, struct response *response, void *context)
{
    (void)context;
    long id = strtol(request->body.data + strlen("[{\"id\":"), NULL, 10);
    if (id > 1)
        response_set_json(response, 422, "%s", id % 4 ? "invalid email" : "invalid phone");
}

Test(rejects, groups_by_reason_and_takes_a_limit)
{
    struct sync_fixture fixture = open_sync_fixture(20);
    write_sync_model(&fixture, "shop", "batch: {rows: 1}");
    receiver_set_handler(fixture.api, reject_by_parity, NULL);
    assert_exit(spillway(RUN), 3);
    const char *text = GET_OUTPUT("rejects");
    assert_contains(text, "shop has 19 rejected rows.\n\n14 rows, status 422: invalid email\n  KEY");
    assert_contains(text, "\n5 rows, status 422: invalid phone\n");
    assert_contains(text, "4 more not shown");
    assert_int(count_substring(RUN_ON_MODEL("rejects", "--limit", "3")->out, "next run"), 3);
    assert_int(yyjson_arr_size(
                   summary_get(assert_ok(RUN_ON_MODEL("rejects", "--limit", "3", "--json"), "total=19"), "rejects")),
               3);
}
