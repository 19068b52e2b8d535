/* What is refused, and the SQL that fixes it. */
#include "tests/changes/fixture.h"

/* Runs the statements in `sql`, one at a time because ALTER SYSTEM cannot be part of a transaction. */
static void run_setup_sql(const struct changes_fixture *fixture, const char *sql)
{
    for (const char *end; (end = strchr(sql, ';')); sql = end + 1) {
        const char *comment = strstr(sql, "/*");
        if (comment && comment < end)
            end = strstr(comment, "*/") + 1;
        else
            db_exec(fixture->db, "%s", copy_to_test_pool((struct span){sql, (size_t)(end + 1 - sql)}));
    }
}

static void assert_hint_fixes(const struct changes_fixture *fixture, const char *expected_sql)
{
    const char *hint = summary_get_text(assert_error(run_sync(fixture), 2, expected_sql), "error.hint");
    run_setup_sql(fixture, strstr(hint, "run: ") + strlen("run: "));
}

TEST_WITH_EACH_SERVER(setup, one_error_gives_all_the_sql_that_the_server_needs)
{
    db_exec(fixture->db, "DROP PUBLICATION spillway; ALTER ROLE reader NOREPLICATION;"
                         "ALTER TABLE orders REPLICA IDENTITY DEFAULT");
    db_exec(fixture->db, "ALTER SYSTEM SET wal_level = replica");
    db_exec(fixture->db, "ALTER SYSTEM SET max_slot_wal_keep_size = -1");
    stop_server(fixture, SIGINT);
    start_server(fixture);
    struct process *validate = assert_exit(run_validate(fixture), 2);
    for (const char *const *sql = ARGS("SET wal_level = logical;", "SET max_slot_wal_keep_size",
                                       "ALTER ROLE reader REPLICATION;", "ALTER TABLE orders REPLICA IDENTITY FULL;",
                                       "CREATE PUBLICATION spillway FOR TABLE customers, orders, plans, order_items;");
         *sql; sql++)
        assert_contains(format_text("%s%s", validate->out, validate->err), *sql);
    assert_hint_fixes(fixture, "wal_level");
    stop_server(fixture, SIGINT);
    start_server(fixture);
    assert_exit(run_validate(fixture), 0);
    assert_text(get_slot_lsn(fixture), "");
    run_first_sync(fixture);
}

TEST_WITH_EACH_SERVER(setup, an_incomplete_publication_is_refused_and_keeps_the_slot)
{
    db_exec(fixture->db,
            "DROP PUBLICATION spillway; CREATE PUBLICATION spillway FOR TABLE customers, orders, order_items, plans");
    run_first_sync(fixture);
    static const char *const cases[][2] = {
        {"DROP TABLE orders", "ALTER PUBLICATION spillway ADD TABLE orders;"},
        {"SET (publish = 'insert, update')", "SET (publish = 'insert, update, delete, truncate')"},
        {"SET TABLE customers WHERE (id > 5), orders, order_items, plans", "DROP TABLE customers;"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *lsn = get_slot_lsn(fixture);
        db_exec(fixture->db, "ALTER PUBLICATION spillway %s; DELETE FROM customers WHERE id = %zu", cases[i][0], i + 1);
        assert_hint_fixes(fixture, cases[i][1]);
        assert_text(get_slot_lsn(fixture), lsn);
        assert_text(sync_by_scan(fixture, "publication"), format_text("-%zu", i + 1));
    }
}

TEST_WITH_EACH_SERVER(setup, a_wrong_mapping_is_refused_by_name_and_creates_no_slot)
{
    db_exec(fixture->db, "CREATE VIEW buyers AS SELECT c.id FROM customers c JOIN orders o ON o.customer_id = c.id;"
                         "ALTER TABLE orders ADD COLUMN label text");
    fixture->query = "SELECT DISTINCT id FROM buyers";
    static const char *const cases[][2] = {
        {NULL, "the query reads orders, which changes.tables does not list"},
        {"customers: id", "the query reads orders,"},
        {"buyers: id", "buyers is not a logged table"},
        {"customers: id, ordrs: customer_id", "ordrs, which does not exist"},
        {"customers: id, orders: client_id", "no column \"client_id\""},
        {"customers: plan_id, orders: customer_id", "takes key \"id\" from column \"id\""},
        {"customers: id, orders: label", "the type of column \"label\" does not match"},
        {"customers: id, orders: [id, customer_id]", "has 2 columns, but primaryKey has 1"},
        {"customers: id, orders: {column: id, keys: 'SELECT 1'}", "does not use $1"},
        {"customers: id, orders: {column: id, keys: 'DELETE FROM orders WHERE id = ANY($1)'}", "orders.keys"},
        {"customers: id, orders: {column: id, keys: 'SELECT * FROM orders WHERE id = ANY($1)'}", "returns 3 columns"},
        {"customers: id, orders: {column: id, keys: 'SELECT absent FROM orders WHERE id = ANY($1)'}", "absent"},
        {"customers: id, orders: {colum: id}", "unknown key"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fixture->tables = cases[i][0];
        assert_error(run_sync(fixture), 2, cases[i][1]);
    }
    fixture->tables = NULL;
    fixture->query = "SELECT a.id, b.email FROM customers a JOIN customers b ON b.id = a.id + 1";
    assert_error(run_sync(fixture), 2, "the query reads customers,");
    fixture->query = "SELECT id FROM customers";
    assert_error(process_wait(start_sync(fixture, "--shard", "0/2")), 2, "one consumer");
    assert_text(get_slot_lsn(fixture), "");
    db_exec(fixture->db, "SELECT pg_create_physical_replication_slot('standby')");
    fixture->changes_keys = "slot: standby";
    assert_error(run_sync(fixture), 2, "not a permanent pgoutput slot");
}

Test(setup, changes_needs_postgresql_and_a_key_and_no_cursor)
{
    static const char *const cases[][2] = {
        {"source: {url: 'sqlite:a.db'}, primaryKey: id, changes: {}", "needs a PostgreSQL source"},
        {"source: {url: 'postgres://127.0.0.1/a'}, changes: {}", "needs a primaryKey"},
        {"source: {url: 'postgres://127.0.0.1/a'}, primaryKey: id, cursor: {column: at}, changes: {}", "together"},
        {"source: {url: 'postgres://127.0.0.1/a'}, primaryKey: id, changes: {slot: \"a'b\"}", "valid slot name"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        (void)write_model("{name: m, query: TABLE t, destination: {url: 'http://127.0.0.1/rows'}, %s}", cases[i][0]);
        struct process *validate = assert_exit(spillway("validate", "model.yaml"), 2);
        assert_contains(format_text("%s%s", validate->out, validate->err), cases[i][1]);
    }
}

TEST_WITH_EACH_SERVER(setup, init_derives_the_mapping_and_prints_the_setup_sql)
{
    db_exec(fixture->db, "DROP PUBLICATION spillway; ALTER TABLE orders REPLICA IDENTITY DEFAULT;"
                         "CREATE VIEW shop AS " SHOP_QUERY);
    (void)write_secret("db-password", require_env("TEST_PG_PASSWORD"));
    struct process *init = assert_exit(spillway("init", fixture->db->url, "shop", "--changes"), 0);
    assert_contains(init->out,
                    "    customers: id\n    plans: fullScan\n    orders: customer_id\n    order_items:\n"
                    "      column: order_id\n      keys: \"SELECT customer_id FROM orders WHERE id = ANY($1)\"\n");
    assert_contains(init->err, "ALTER TABLE orders REPLICA IDENTITY FULL;");
    assert_contains(init->err, "CREATE PUBLICATION spillway FOR TABLE customers, plans, orders, order_items;");
}
