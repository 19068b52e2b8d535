/* `init --all-tables`. */
#include "tests/support/mysql_database.h"
#include "tests/workspace/workspace_fixture.h"

#define INIT_ALL(source_url, destination_url) \
    spillway("init", source_url, "--all-tables", "--destination", destination_url, "--output", "ws", "--json")

Test(all_tables, copies_mysql_to_postgres_and_keeps_it_in_sync)
{
    struct test_db *source = db_mariadb();
    struct test_db *target = db_postgres();
    write_test_file_bytes("secrets/db-password", read_test_file_bytes("secrets/mysql-password"));
    db_exec(source,
            "CREATE TABLE users (id int PRIMARY KEY, boss int, name text, FOREIGN KEY (boss) REFERENCES users (id));"
            "CREATE TABLE orders (id int PRIMARY KEY, user_id int, FOREIGN KEY (user_id) REFERENCES users (id));"
            "CREATE TABLE `Line Items` (order_id int, n int, PRIMARY KEY (order_id, n),"
            " FOREIGN KEY (order_id) REFERENCES orders (id));"
            "CREATE TABLE log (id int, message text); CREATE VIEW v AS SELECT 1 AS id;"
            "INSERT INTO users VALUES (1, NULL, 'Ana'), (2, 1, 'Li'); INSERT INTO orders VALUES (7, 2);"
            "INSERT INTO `Line Items` VALUES (7, 1), (7, 2); INSERT INTO log VALUES (1, 'x'), (1, 'x')");
    const char *password = require_env("TEST_PG_PASSWORD");
    assert_exit(INIT_ALL(source->url, format_text("%s/%s", require_env("TEST_PG_URL"), target->name)), 0);
    assert_text(list_test_directory("ws"), "Line Items.yaml log.yaml orders.yaml spillway.yaml users.yaml");
    assert_not_contains(read_test_file("ws/spillway.yaml"), password);
    write_secret("destination-password", password);
    assert_ok(spillway(RUN_WORKSPACE, "--jobs", "2"),
              "models.0.model=users models.1.model=orders models.2.added=2 models.3.model=log models.3.added=2");
    db_exec(source, "DELETE FROM `Line Items` WHERE n = 2; UPDATE users SET name = 'Lee' WHERE id = 2");
    assert_ok(spillway(RUN_WORKSPACE), "models.0.changed=1 models.1.unchanged=1 models.2.removed=1");
    assert_text(db_query(target, "SELECT name, (SELECT count(*) FROM \"Line Items\"), (SELECT count(*) FROM log) "
                                 "FROM users WHERE id = 2"),
                "Lee|1|2");
}

Test(all_tables, breaks_a_cycle_of_foreign_keys_and_overwrites_nothing)
{
    db_exec(db_sqlite("shop.db"), "CREATE TABLE a (id INTEGER PRIMARY KEY, b INTEGER REFERENCES spillway);"
                                  "CREATE TABLE spillway (id INTEGER PRIMARY KEY, a INTEGER REFERENCES a);"
                                  "INSERT INTO a VALUES (1, 1); INSERT INTO spillway VALUES (1, 1)");
    assert_exit(INIT_ALL("sqlite:shop.db", "sqlite:copy.db"), 0);
    assert_ok(spillway(RUN_WORKSPACE), "models.0.model=spillway models.0.added=1 models.1.added=1");
    assert_that(test_file_exists("copy.db"));
    assert_error(INIT_ALL("sqlite:shop.db", "sqlite:copy.db"), 2, "exists");
    assert_error(INIT_ALL("sqlite:shop.db", "http://127.0.0.1"), 2, "database");
    assert_error(spillway("init", "sqlite:shop.db", "--all-tables", "--json"), 2, "--destination");
}
