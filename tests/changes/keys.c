/* Which keys a change causes to be read. */
#include "tests/changes/fixture.h"

TEST_WITH_EACH_SERVER(keys, changes_to_any_joined_table_reach_only_their_keys)
{
    run_first_sync(fixture);
    assert_text(sync_by_key(fixture), "");
    db_exec(fixture->db,
            "UPDATE customers SET email = 'new' WHERE id = 1; UPDATE customers SET note = 'n' WHERE id = 2");
    assert_ok(run_sync(fixture), "wholeRead=false changeEvents=2 changedKeys=2 changed=1");
    assert_text(receiver_take_changes(fixture->api), "+1");
    db_exec(fixture->db, "UPDATE orders SET customer_id = 4 WHERE id = 103");
    assert_text(sync_by_key(fixture), "+3 +4");
    db_exec(fixture->db,
            "UPDATE order_items SET order_id = 106 WHERE id = 1005; DELETE FROM order_items WHERE id = 1007");
    assert_text(sync_by_key(fixture), "+5 +6 +7");
    db_exec(fixture->db, "DELETE FROM customers WHERE id = 8; UPDATE customers SET id = 90 WHERE id = 9");
    assert_text(sync_by_key(fixture), "-8 -9 +90");
    assert_synced(fixture);
}

TEST_WITH_EACH_SERVER(keys, a_view_of_one_table_needs_no_mapping)
{
    db_exec(fixture->db, "CREATE VIEW visible AS SELECT id, email FROM customers WHERE note IS NULL");
    fixture->query = "SELECT * FROM visible";
    fixture->tables = NULL;
    run_first_sync(fixture);
    db_exec(fixture->db, "UPDATE customers SET note = 'hidden' WHERE id = 3");
    assert_text(sync_by_key(fixture), "-3");
    db_exec(fixture->db, "CREATE OR REPLACE VIEW visible AS SELECT id, email FROM customers");
    assert_text(sync_by_scan(fixture, "views"), "+3");
}

TEST_WITH_EACH_SERVER(keys, composite_keys_of_several_types_match_the_ledger)
{
    db_exec(fixture->db,
            "CREATE TABLE t (label text, code char(4), price numeric(6, 2), at timestamptz, day date, token uuid,"
            " id bigint, value int, PRIMARY KEY (label, code, price, at, day, token, id));"
            "INSERT INTO t SELECT E'a\"b\\\\c,{é} ''', 'x', 1.5, '2025-01-01 10:00:00.25+02', '2025-02-03',"
            " md5('t')::uuid, n, 0 FROM generate_series(1, 3) n;"
            "ALTER ROLE reader SET datestyle = 'SQL, DMY'; ALTER ROLE reader SET timezone = 'Asia/Kolkata'");
    fixture->query = "SELECT * FROM t";
    fixture->key = "[label, code, price, at, day, token, id]";
    fixture->tables = NULL;
    run_first_sync(fixture);
    db_exec(fixture->db, "UPDATE t SET value = 1 WHERE id = 1; DELETE FROM t WHERE id = 2");
    assert_text(sync_by_key(fixture), "-2 +1");
}

TEST_WITH_EACH_SERVER(keys, a_key_that_the_query_casts_is_converted)
{
    fixture->query = "SELECT id::text AS id, email FROM customers";
    fixture->tables = "customers: id";
    run_first_sync(fixture);
    db_exec(fixture->db, "DELETE FROM customers WHERE id = 2");
    assert_text(sync_by_key(fixture), "-2");
}

TEST_WITH_EACH_SERVER(keys, an_equal_value_with_another_spelling_selects_its_row)
{
    db_exec(fixture->db, "CREATE TABLE parts (id numeric PRIMARY KEY); CREATE TABLE stock (part numeric PRIMARY KEY);"
                         "INSERT INTO parts VALUES (1), (2)");
    fixture->query = "SELECT id, EXISTS (SELECT FROM stock WHERE part = id) AS is_stocked FROM parts";
    fixture->tables = "parts: id, stock: part";
    run_first_sync(fixture);
    db_exec(fixture->db, "INSERT INTO stock VALUES (2.00)");
    assert_text(sync_by_key(fixture), "+2");
}

TEST_WITH_EACH_SERVER(keys, a_value_outside_the_range_of_the_key_causes_a_scan)
{
    db_exec(fixture->db, "CREATE TABLE visits (customer_id bigint PRIMARY KEY)");
    fixture->query = "SELECT id, EXISTS (SELECT FROM visits WHERE customer_id = id) AS has_visited FROM customers";
    fixture->tables = "customers: id, visits: customer_id";
    run_first_sync(fixture);
    db_exec(fixture->db, "INSERT INTO visits VALUES (1), (10000000000)");
    assert_text(sync_by_scan(fixture, "cannot be converted"), "+1");
    assert_text(sync_by_key(fixture), "");
}

TEST_WITH_EACH_SERVER(keys, an_unchanged_toast_value_still_identifies_its_row)
{
    db_exec(fixture->db,
            "CREATE TABLE t (name text PRIMARY KEY, id int, value int, body text);"
            "ALTER TABLE t ALTER name SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;"
            "INSERT INTO t SELECT repeat(n::text, 2500), n, 0, repeat('b', 9000) FROM generate_series(1, 2) n");
    fixture->query = "SELECT * FROM t";
    fixture->key = "name";
    fixture->tables = NULL;
    run_first_sync(fixture);
    db_exec(fixture->db, "UPDATE t SET value = 1 WHERE id = 2");
    assert_text(sync_by_key(fixture), "+2");
    assert_synced(fixture);
}

static void assert_partitions_are_followed(struct changes_fixture *fixture, bool is_via_root)
{
    db_exec(fixture->db,
            "CREATE TABLE t (id int PRIMARY KEY, value int) PARTITION BY RANGE (id);"
            "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);"
            "CREATE TABLE high (value int, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION high DEFAULT;"
            "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (11, 0);"
            "DROP PUBLICATION spillway; CREATE PUBLICATION spillway FOR TABLE t WITH (publish_via_partition_root = %s)",
            is_via_root ? "true" : "false");
    fixture->query = "SELECT * FROM t";
    fixture->tables = NULL;
    run_first_sync(fixture);
    db_exec(fixture->db, "UPDATE t SET id = 12 WHERE id = 1; UPDATE high SET value = 7 WHERE id = 11");
    assert_text(sync_by_key(fixture), "-1 +11 +12");
    db_exec(fixture->db, "TRUNCATE high");
    assert_text(sync_by_scan(fixture, is_via_root ? "partitions" : "truncated"), "-11 -12");
    db_exec(fixture->db, "CREATE TABLE later (LIKE low INCLUDING ALL); INSERT INTO later VALUES (50, 0);"
                         "ALTER TABLE t ATTACH PARTITION later FOR VALUES FROM (50) TO (60)");
    assert_text(sync_by_scan(fixture, "partitions"), "+50");
}

TEST_WITH_EACH_SERVER(keys, partitions_are_followed)
{
    assert_partitions_are_followed(fixture, false);
}

TEST_WITH_EACH_SERVER(keys, partitions_published_through_their_root_are_followed)
{
    assert_partitions_are_followed(fixture, true);
}

TEST_WITH_EACH_SERVER(keys, each_change_without_row_events_causes_a_scan_with_its_reason)
{
    run_first_sync(fixture);
    static const char *const cases[][2] = {
        {"UPDATE plans SET name = 'basic'", "table plans changed, and is mapped to fullScan"},
        {"ALTER TABLE customers ALTER email TYPE text USING upper(email)", "columns"},
        {"TRUNCATE order_items", "table order_items was truncated"},
        {"DROP PUBLICATION spillway; UPDATE customers SET email = 'x'; CREATE PUBLICATION spillway FOR ALL TABLES",
         "publication"},
        {"ALTER TABLE orders REPLICA IDENTITY DEFAULT; DELETE FROM orders WHERE id = 101;"
         "ALTER TABLE orders REPLICA IDENTITY FULL",
         "the log lacks a mapped column's value"},
        {"INSERT INTO customers SELECT n, 'bulk', 1 FROM generate_series(100, 10200) n", "a scan is cheaper"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        db_exec(fixture->db, "%s", cases[i][0]);
        (void)sync_by_scan(fixture, cases[i][1]);
        assert_synced(fixture);
        assert_text(sync_by_key(fixture), "");
    }
    fixture->query = "SELECT id, email FROM customers";
    assert_ok(run_sync(fixture), "wholeRead=true");
    assert_synced(fixture);
}

TEST_WITH_EACH_SERVER(keys, a_reconcile_reports_rows_that_changed_without_an_event)
{
    fixture->query = "SELECT c.id, email, name FROM customers c JOIN plans p ON p.id = plan_id";
    fixture->tables = "customers: id, plans: ignore";
    run_first_sync(fixture);
    db_exec(fixture->db, "UPDATE plans SET name = 'basic'");
    assert_text(sync_by_key(fixture), "");
    db_exec(fixture->db, "UPDATE customers SET email = 'new' WHERE id <= 3");
    fixture->changes_keys = "reconcileEvery: 1ms";
    assert_ok(run_sync(fixture), "wholeRead=true changed=20 drift=17");
}

TEST_WITH_EACH_SERVER(keys, max_deletes_applies_and_keeps_the_slot)
{
    db_exec(fixture->db, "INSERT INTO customers SELECT n, 'bulk', 1 FROM generate_series(100, 400) n");
    run_first_sync(fixture);
    const char *lsn = get_slot_lsn(fixture);
    db_exec(fixture->db, "DELETE FROM customers WHERE id >= 200");
    assert_error(run_sync(fixture), 2, "maxDeletes");
    assert_text(get_slot_lsn(fixture), lsn);
    assert_ok(process_wait(start_sync(fixture, "--allow-deletes")), "removed=201");
}
