#include "tests/changes/fixture.h"

#include <libpq-fe.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/net.h"

static const char schema[] =
    "CREATE TABLE plans (id int PRIMARY KEY, name text);"
    "CREATE TABLE customers (id int PRIMARY KEY, email text, plan_id int REFERENCES plans, note text);"
    "CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE ON UPDATE "
    "CASCADE);"
    "CREATE TABLE order_items (id int PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE, amount int);"
    "CREATE TABLE unrelated (id serial PRIMARY KEY, filler text);"
    "ALTER TABLE orders REPLICA IDENTITY FULL; ALTER TABLE order_items REPLICA IDENTITY FULL;"
    "INSERT INTO plans VALUES (1, 'free');"
    "INSERT INTO customers SELECT n, 'c' || n, 1 FROM generate_series(1, 20) n;"
    "INSERT INTO orders SELECT 100 + id, id FROM customers;"
    "INSERT INTO order_items SELECT 1000 + id, 100 + id, 10 FROM customers;"
    "CREATE PUBLICATION spillway FOR ALL TABLES;"
    "ALTER ROLE tester SET synchronous_commit = local; SET synchronous_commit = local;"
    "CREATE ROLE reader LOGIN REPLICATION PASSWORD 'pg-s3cret-f00d' IN ROLE pg_read_all_data";

static void ignore_connection(int fd, void *context)
{
    (void)fd, (void)context;
}

static int find_free_port(void)
{
    struct listener *listener = listener_start(ignore_connection, NULL);
    int port = listener_get_port(listener);
    listener_stop(listener);
    return port;
}

static const char *get_template_variable(const struct changes_fixture *fixture, const char *suffix)
{
    return require_env(format_text("%s_%s", fixture->template_name, suffix));
}

void start_server(struct changes_fixture *fixture)
{
    const char *data = get_test_path("data");
    const char *port = require_env("TEST_PG_PORT");
    const char *account = geteuid() ? "--no-new-privs" : "--reuid=nobody";
    fixture->server = process_start(ARGS("setpriv", account, "--pdeathsig=QUIT",
                                         format_text("%s/postgres", get_template_variable(fixture, "BIN")), "-D", data,
                                         "-p", port, "-k", data),
                                    (struct process_options){0});
    const char *address = format_text("host=%s port=%s user=tester dbname=postgres", data, port);
    WAIT_UNTIL(PQping(address) == PQPING_OK || !process_is_running(fixture->server));
    check(process_is_running(fixture->server), "the server exited: %s", fixture->server->err);
    if (fixture->db)
        PQreset(fixture->db->pg);
}

void stop_server(struct changes_fixture *fixture, int signal_number)
{
    process_signal(fixture->server, signal_number);
    (void)process_wait(fixture->server);
}

struct changes_fixture *create_fixture(const char *template_name)
{
    struct changes_fixture *fixture = mem_new(sizeof(*fixture));
    *fixture = (struct changes_fixture){
        .template_name = template_name, .query = SHOP_QUERY, .key = "id", .tables = SHOP_TABLES, .changes_keys = ""};
    chmod(get_test_directory(), 0755);
    assert_exit(run_command("cp", "-a", get_template_variable(fixture, "DATA"), get_test_path("data")), 0);
    setenv("TEST_PG_PORT", format_text("%d", find_free_port()), 1);
    setenv("TEST_PG_SOCKET_DIR", get_test_path("data"), 1);
    setenv("TEST_PG_USER", "tester", 1);
    setenv("TEST_PG_PASSWORD", "pg-s3cret-f00d", 1);
    start_server(fixture);
    fixture->db = db_postgres();
    db_exec(fixture->db, "%s", schema);
    fixture->source_keys = format_text("url: 'postgres://reader@127.0.0.1:%d/%s', password: '${secret:pg-password}'",
                                       fixture->db->port, fixture->db->name);
    fixture->api = receiver_start((struct receiver_options){0});
    return fixture;
}

void write_changes_model(const struct changes_fixture *fixture)
{
    (void)write_model("name: shop\nsource: {%s}\nquery: |\n  %s\nprimaryKey: %s\nmode: mirror\nchanges: {%s%s}\n"
                      "destination: {url: '%s', delete: {url: '%s'}}\nstate: {lease: 10s}\n",
                      fixture->source_keys, fixture->query, fixture->key,
                      fixture->tables ? format_text("tables: {%s}, ", fixture->tables) : "", fixture->changes_keys,
                      fixture->api->url, fixture->api->delete_url);
}

struct process *run_sync(const struct changes_fixture *fixture)
{
    return process_wait(start_sync(fixture, NULL));
}

struct process *run_validate(const struct changes_fixture *fixture)
{
    write_changes_model(fixture);
    return spillway("validate", "--connect", "model.yaml");
}

const char *sync_by_key(const struct changes_fixture *fixture)
{
    struct process *run = assert_exit(run_sync(fixture), 0);
    check(!yyjson_is_true(summary_get(run, "wholeRead")), "unexpected full scan: %s", run->err);
    return receiver_take_changes(fixture->api);
}

const char *sync_by_scan(const struct changes_fixture *fixture, const char *reason)
{
    assert_contains(assert_ok(run_sync(fixture), "wholeRead=true")->err, reason);
    return receiver_take_changes(fixture->api);
}

void run_first_sync(const struct changes_fixture *fixture)
{
    (void)sync_by_scan(fixture, "no position in the log");
}

const char *dump_query(const struct changes_fixture *fixture)
{
    return db_query(fixture->db,
                    "SELECT coalesce(string_agg(row_to_json(q) || E'\\n', '' ORDER BY id), '') FROM (%s) q",
                    fixture->query);
}

const char *get_slot_lsn(const struct changes_fixture *fixture)
{
    return db_query(fixture->db, "SELECT confirmed_flush_lsn FROM pg_replication_slots");
}

void drop_slots(const struct changes_fixture *fixture)
{
    WAIT_UNTIL(
        PQresultStatus(PQexec(fixture->db->pg, "SELECT pg_terminate_backend(active_pid, 1000),"
                                               " pg_drop_replication_slot(slot_name) FROM pg_replication_slots")) ==
        PGRES_TUPLES_OK);
}

void set_server_option(const struct changes_fixture *fixture, const char *name, const char *value)
{
    db_exec(fixture->db, "ALTER SYSTEM SET %s = '%s'", name, value);
    db_exec(fixture->db, "SELECT pg_reload_conf()");
    WAIT_UNTIL(strcmp(db_query(fixture->db, "SHOW %s", name), value) == 0);
}

struct test_db *hold_commit(const struct changes_fixture *fixture, const char *sql)
{
    set_server_option(fixture, "synchronous_standby_names", "absent");
    db_exec(fixture->db, "CHECKPOINT"); /* the checkpointer publishes the setting */
    struct test_db *writer = db_connect(fixture->db);
    db_exec(writer, "SET synchronous_commit = on");
    assert_that(PQsendQuery(writer->pg, sql));
    WAIT_UNTIL(db_int(fixture->db, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND pid = %d",
                      PQbackendPID(writer->pg)));
    return writer;
}

void release_commit(const struct changes_fixture *fixture, struct test_db *writer)
{
    set_server_option(fixture, "synchronous_standby_names", "");
    db_exec(writer, "SELECT 1");
    PQfinish(writer->pg);
}
