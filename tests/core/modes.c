/* What each mode sends, and the keys and flags that change that. */
#include "tests/support/sync_fixture.h"

static struct sync_fixture *sync_then_edit_source(const char *mode, enum database_kind kind)
{
    struct sync_fixture *fixture = fixture_new(kind, kind, 4);
    fixture->keys = format_text("mode: %s", mode);
    assert_ok(fixture_run(fixture), "model=shop status=ok read=4 added=4 changed=0 removed=0 unchanged=0 requests=1");
    assert_text(receiver_take_changes(fixture->api), "+1 +2 +3 +4");
    db_exec(fixture->db, "UPDATE t SET plan = 'b' WHERE id = 2; DELETE FROM t WHERE id = 3");
    fixture_add_rows(fixture, 5, 5);
    return fixture;
}

Test(modes, full_sends_every_row_every_run)
{
    struct sync_fixture *fixture = sync_then_edit_source("full", DATABASE_SQLITE);
    assert_text(run_and_get_changes(fixture), "+1 +2 +4 +5");
    assert_text(run_and_get_changes(fixture), "+1 +2 +4 +5");
}

Test(modes, the_default_without_a_key_is_full)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    fixture->key = NULL;
    fixture_add_rows(fixture, 2, 2);
    assert_text(run_and_get_changes(fixture), "+1 +2 +2");
    assert_text(run_and_get_changes(fixture), "+1 +2 +2");
}

Test(modes, append_sends_each_key_once)
{
    struct sync_fixture *fixture = sync_then_edit_source("append", DATABASE_SQLITE);
    assert_text(run_and_get_changes(fixture), "+5");
    fixture_add_rows(fixture, 3, 3);
    assert_text(run_and_get_changes(fixture), "");
}

Test(modes, upsert_sends_new_and_changed_rows)
{
    struct sync_fixture *fixture = sync_then_edit_source("upsert", DATABASE_SQLITE);
    assert_ok(fixture_run(fixture), "read=4 added=1 changed=1 removed=0 unchanged=2");
    assert_text(receiver_take_changes(fixture->api), "+2 +5");
    assert_ok(fixture_run(fixture), "unchanged=4 requests=0");
}

Test(modes, mirror_sends_deletes_first_with_every_database)
{
    for (enum database_kind kind = DATABASE_SQLITE; kind <= DATABASE_POOLED; kind++) {
        struct sync_fixture *fixture = sync_then_edit_source("mirror", kind);
        assert_ok(fixture_run(fixture), "read=4 added=1 changed=1 removed=1 unchanged=2");
        assert_text(receiver_take_changes(fixture->api), "-3 +2 +5");
        assert_text(receiver_get_request(fixture->api, 1)->body.data, "[{\"id\":3}]");
        assert_mirrored(fixture);
        assert_ok(fixture_run(fixture), "unchanged=4 requests=0");
    }
}

Test(modes, a_ledger_of_many_pages_grows_and_shrinks)
{
    for (enum database_kind kind = DATABASE_SQLITE; kind <= DATABASE_POSTGRES; kind++) {
        struct sync_fixture *fixture = fixture_new(kind, kind, 6000);
        fixture->keys = "mode: mirror\nmaxDeletes: 100%";
        assert_ok(fixture_run(fixture), "added=6000 requests=12");
        db_exec(fixture->db, "DELETE FROM t WHERE id %% 10 > 0; UPDATE t SET plan = 'b' WHERE id %% 20 = 0");
        assert_ok(fixture_run(fixture), "removed=5400 changed=300 unchanged=300");
        fixture_add_rows(fixture, 6001, 9000);
        assert_ok(fixture_run(fixture), "added=3000 unchanged=600");
        assert_ok(fixture_run(fixture), "unchanged=3600 requests=0");
        assert_mirrored(fixture);
    }
}

Test(modes, a_row_that_returns_or_reverts_is_a_new_change)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    fixture->keys = "mode: mirror";
    const char *const edits[] = {"SELECT 1", "UPDATE t SET plan = 'b'", "UPDATE t SET plan = 'a'",
                                 "UPDATE t SET id = 3 WHERE id = 1", "UPDATE t SET id = 1 WHERE id = 3"};
    const char *seen = "";
    fixture->destination_options = "record: {$spread: $row, change: $id}";
    for (size_t i = 0; i < COUNT(edits); i++) {
        db_exec(fixture->db, "%s", edits[i]);
        assert_contains(run_and_get_changes(fixture), i == 3 ? "-1" : "+1");
        const char *record = i == 3 ? "gone" : receiver_get(fixture->api, "1");
        assert_not_contains(seen, record);
        seen = format_text("%s%s", seen, record);
    }
}

Test(modes, key_columns_are_compared_separately_and_byte_for_byte)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 0);
    fixture->query = "VALUES ('a', 'bc'), ('ab', 'c'), ('A', 'bc'), ('a ', 'bc'), ('', 'abc'), ('abc', '')";
    fixture->key = "[COLUMN1, column2]";
    assert_ok(fixture_run(fixture), "added=6");
    assert_ok(fixture_run(fixture), "unchanged=6");
}

Test(delete_column, removes_once_even_a_row_never_sent)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    fixture->query = "SELECT id, plan, gone FROM t";
    fixture->keys = "deleteColumn: gone";
    db_exec(fixture->db, "UPDATE t SET gone = 1 WHERE id = 3");
    assert_text(run_and_get_changes(fixture), "-3 +1 +2");
    db_exec(fixture->db, "UPDATE t SET gone = 1, plan = 'b' WHERE id > 1");
    assert_text(run_and_get_changes(fixture), "-2");
    assert_text(run_and_get_changes(fixture), "");
    db_exec(fixture->db, "UPDATE t SET gone = NULL WHERE id = 3");
    assert_ok(fixture_run(fixture), "added=1 removed=0");
}

Test(delete_column, accepts_only_true_and_false_in_any_type)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_SQLITE, 0);
    const char *const pairs[][2] = {{"true", "false"}, {"1.00", "0.0"}, {"'1'", "'0'"}, {"1::bigint", "NULL"}};
    const char *const invalid[] = {"2", "'true'", "''", "1.01", "-1", "'1.0'", "10"};
    fixture->keys = "deleteColumn: gone";
    for (size_t i = 0; i < COUNT(pairs); i++) {
        fixture->name = format_text("flags-%zu", i);
        fixture->query = format_text("SELECT * FROM (VALUES (1, %s), (2, %s)) v (id, gone)", pairs[i][0], pairs[i][1]);
        assert_text(run_and_get_changes(fixture), "-1 +2");
    }
    for (size_t i = 0; i < COUNT(invalid); i++) {
        fixture->query = format_text("SELECT 7 AS id, %s AS gone", invalid[i]);
        assert_error(fixture_run(fixture), 2, "deleteColumn");
    }
    assert_text(receiver_take_changes(fixture->api), "");
}

Test(max_deletes, an_empty_read_removes_nothing)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 100);
    fixture->keys = "mode: mirror";
    assert_ok(fixture_run(fixture), "added=100");
    db_exec(fixture->db, "DELETE FROM t");
    assert_error(fixture_run(fixture), 2, "--allow-deletes");
    assert_int(receiver_get_size(fixture->api), 100);
    assert_ok(fixture_run(fixture, "--allow-deletes"), "removed=100");
    assert_ok(fixture_run(fixture), "read=0 requests=0");
}

Test(max_deletes, is_a_share_of_the_rows)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1000);
    fixture->keys = "mode: mirror";
    assert_ok(fixture_run(fixture), "added=1000");
    db_exec(fixture->db, "DELETE FROM t WHERE id > 800");
    assert_ok(fixture_run(fixture), "removed=200");
    db_exec(fixture->db, "DELETE FROM t WHERE id > 639; UPDATE t SET plan = 'b' WHERE id = 1");
    assert_summary(assert_error(fixture_run(fixture), 2, "161 of its 800"), "requests=0 error.code=max_deletes");
    fixture->keys = "mode: mirror\nmaxDeletes: 90%";
    db_exec(fixture->db, "DELETE FROM t WHERE id > 101");
    assert_ok(fixture_run(fixture), "removed=699 changed=1");
    db_exec(fixture->db, "DELETE FROM t WHERE id > 1");
    assert_error(fixture_run(fixture), 2, "100 of its 101");
}

Test(dedupe, picks_the_same_row_in_any_order)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 0);
    db_exec(fixture->db, "INSERT INTO t (id, plan, seq) VALUES (1, 'nine', 9), (1, 'ten', 10), (1, 'null', NULL), "
                         "(1, 'low', -20), (2, 'x', 5), (2, 'y', 5)");
    fixture->query = "SELECT id, plan, seq FROM t ORDER BY plan";
    fixture->keys = "dedupe: seq desc";
    assert_text(run_and_get_changes(fixture), "+1 +2");
    assert_contains(receiver_get(fixture->api, "1"), "ten");
    fixture->query = "SELECT id, plan, seq FROM t ORDER BY plan DESC";
    assert_text(run_and_get_changes(fixture), "");
    fixture->keys = "dedupe: seq asc";
    assert_text(run_and_get_changes(fixture), "+1");
    assert_contains(receiver_get(fixture->api, "1"), "low");
}

Test(records, keep_every_digit_and_follow_the_style)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_SQLITE, 0);
    const char *query = "SELECT 9007199254740993 AS id, n, NULL AS nothing, 'NaN'::float AS f FROM";
    fixture->query = format_text("%s (SELECT 12345678901234567.891 AS n) v", query);
    assert_ok(fixture_run(fixture), "added=1");
    assert_text(receiver_dump(fixture->api),
                "{\"id\":\"9007199254740993\",\"n\":\"12345678901234567.891\",\"nothing\":null,\"f\":\"NaN\"}\n");
    assert_ok(fixture_run(fixture), "unchanged=1");
    fixture->query = format_text("%s (SELECT 12345678901234567.892 AS n) v", query);
    assert_ok(fixture_run(fixture), "changed=1");
    fixture->keys = "mode: mirror\nbigNumbers: number\nomitNulls: true";
    assert_ok(fixture_run(fixture), "changed=1 added=0 removed=0");
    assert_text(receiver_dump(fixture->api), "{\"id\":9007199254740993,\"n\":12345678901234567.892,\"f\":\"NaN\"}\n");
}

Test(flags, full_sends_every_row_once)
{
    struct sync_fixture *fixture = sync_then_edit_source("mirror", DATABASE_SQLITE);
    assert_exit(fixture_run(fixture, "--full"), 0);
    assert_text(receiver_take_changes(fixture->api), "-3 +1 +2 +4 +5");
    assert_text(run_and_get_changes(fixture), "");
}

Test(flags, adopt_records_without_sending)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3);
    fixture->keys = "mode: mirror";
    assert_ok(fixture_run(fixture, "--adopt"), "adopted=3 requests=0");
    db_exec(fixture->db, "UPDATE t SET plan = 'b' WHERE id = 2; DELETE FROM t WHERE id = 3");
    assert_text(run_and_get_changes(fixture), "-3 +2");
}

Test(once, does_each_action_for_one_run_per_id)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    const char *const steps[][2] = {
        {"a, do: adopt", ""}, {"b, do: full", "+1 +2"}, {"c, do: reset", "+1 +2"}, {"b, do: full", ""}};
    for (size_t i = 0; i < COUNT(steps); i++) {
        fixture->keys = format_text("mode: mirror\nonce: {id: %s}", steps[i][0]);
        assert_text(run_and_get_changes(fixture), steps[i][1]);
        assert_text(run_and_get_changes(fixture), "");
    }
    fixture->keys = "mode: mirror\nonce: {id: d, do: allowDeletes}";
    db_exec(fixture->db, "DELETE FROM t");
    assert_text(run_and_get_changes(fixture), "-1 -2");
    fixture_add_rows(fixture, 1, 1);
    assert_text(run_and_get_changes(fixture), "+1");
    db_exec(fixture->db, "DELETE FROM t");
    assert_error(fixture_run(fixture), 2, "maxDeletes");
}

Test(once, still_applies_after_a_failed_run)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 2);
    assert_text(run_and_get_changes(fixture), "+1 +2");
    fixture->keys = "once: {id: again, do: full}";
    fixture_kill_run(fixture, start_run_until_fault(fixture, FAULT_HOLD, 0));
    assert_text(run_and_get_changes(fixture), "+1 +2");
    assert_text(run_and_get_changes(fixture), "");
}

Test(flags, a_plan_changes_nothing)
{
    struct sync_fixture *fixture = sync_then_edit_source("mirror", DATABASE_SQLITE);
    const char *ledger = fixture_dump_ledger(fixture);
    assert_ok(spillway("plan", "model.yaml", "--json"), "added=1 changed=1 removed=1");
    assert_text(fixture_dump_ledger(fixture), ledger);
    assert_text(receiver_take_changes(fixture->api), "");
    assert_text(run_and_get_changes(fixture), "-3 +2 +5");
}

Test(dedupe, never_orders_values_by_their_text_form)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_SQLITE, 0);
    fixture->keys = "dedupe: version desc";
    const char *const unordered[][2] = {
        {"pg_lsn '0/9'", "'0/10'"}, {"interval '9 days'", "'10 days'"}, {"'{9}'::int[]", "'{10}'"}};
    for (size_t i = 0; i < COUNT(unordered); i++) {
        fixture->query =
            format_text("SELECT 1 AS id, * FROM (VALUES (%s), (%s)) AS v (version)", unordered[i][0], unordered[i][1]);
        assert_error(fixture_run(fixture), 2, "dedupe");
    }
    fixture->query = "SELECT 1 AS id, * FROM (VALUES ('old', bytea '\\xcc'), ('new', '\\xd0')) AS v (plan, version)";
    assert_text(run_and_get_changes(fixture), "+1");
    assert_contains(receiver_get(fixture->api, "1"), "new");
}

Test(validation, rejects_abort_a_run_only_if_no_row_is_valid)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 3000);
    fixture->destination_options = "required: plan";
    db_exec(fixture->db, "UPDATE t SET plan = NULL WHERE id %% 3 = 1");
    assert_summary(assert_exit(fixture_run(fixture), 3), "added=2000 rejected=1000");
    fixture->name = "all-null";
    fixture->query = "SELECT id, NULL AS plan FROM t";
    assert_summary(assert_error(fixture_run(fixture), 2, "rejected by validation"), "added=0 rejected=3000");
}
