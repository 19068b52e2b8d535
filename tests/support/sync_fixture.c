#include "tests/support/sync_fixture.h"

static void apply_fault(const struct request *request, struct response *response, void *context)
{
    struct sync_fixture *fixture = context;
    const char *token = request_get_header(request, "Authorization");
    if (token && !strncmp(token, "Bearer shop-token-", 18) && strtol(token + 18, NULL, 10) != fixture->token) {
        response->status = 401;
        return;
    }
    if (!fixture->fault || fixture->requests_before_fault-- > 0)
        return;
    fixture->fault_count++;
    fixture->faulted_request_number = request->number;
    response->delay_ms = fixture->fault == FAULT_SLOW ? SLOW_RESPONSE_MS : 0;
    int token_at_arrival = fixture->token;
    while (fixture->fault == FAULT_HOLD && response->status == 200)
        response->status = response_pause(response, 10) && fixture->token == token_at_arrival ? 200 : 503;
    if (fixture->fault == FAULT_DROP_RESPONSE || fixture->fault == FAULT_RESET)
        response->fault = fixture->fault == FAULT_RESET ? RESPONSE_RESET : RESPONSE_HANG;
    else if (fixture->fault == FAULT_UNAVAILABLE || fixture->fault == FAULT_REJECT)
        response_set_json(response, fixture->fault == FAULT_UNAVAILABLE ? 503 : 422, "{\"error\":\"no\"}");
    else if (fixture->fault == FAULT_GATEWAY_TIMEOUT)
        response->status = 504;
}

static const char *get_connection_keys(const struct test_db *db, enum database_kind kind)
{
    return kind == DATABASE_POOLED ? db_get_keys_for_port(db, (int)get_env_int("TEST_PGBOUNCER_PORT", 0)) : db->keys;
}

static void rotate_token(struct sync_fixture *fixture)
{
    server_lock(fixture->api->server);
    write_secret("api-token", format_text("shop-token-%d", ++fixture->token));
    server_unlock(fixture->api->server);
}

void fixture_select_api(struct sync_fixture *fixture, struct receiver *api)
{
    fixture->api = api;
    fixture->destination =
        format_text("url: '%s', delete: {url: '%s'}, auth: {bearer: '${secret:api-token}'}", api->url, api->delete_url);
}

void fixture_start_api(struct sync_fixture *fixture, struct receiver_options options)
{
    options.server = (struct server_options){.handler = apply_fault, .context = fixture};
    fixture_select_api(fixture, receiver_start(options));
}

struct sync_fixture *fixture_new(enum database_kind source, enum database_kind state, int row_count)
{
    struct sync_fixture *fixture = mem_new(sizeof(*fixture));
    fixture->db = source == DATABASE_SQLITE ? db_sqlite("shop.db") : db_postgres();
    fixture->state = state == DATABASE_SQLITE ? db_sqlite("state.db")
                     : fixture->db->pg        ? db_connect(fixture->db)
                                              : db_postgres();
    fixture_start_api(fixture, (struct receiver_options){0});
    fixture->name = "shop";
    fixture->source_keys = get_connection_keys(fixture->db, source);
    fixture->query = "SELECT id, plan FROM t ORDER BY id";
    fixture->key = "id";
    fixture->keys = fixture->destination_options = "";
    fixture->state_keys = get_connection_keys(fixture->state, state);
    fixture->lease = "30s";
    rotate_token(fixture);
    db_exec(fixture->db, "CREATE TABLE t (id integer, plan text, at timestamp, seq integer, gone integer)");
    fixture_add_rows(fixture, 1, row_count);
    return fixture;
}

void fixture_add_rows(struct sync_fixture *fixture, int first, int last)
{
    db_exec(fixture->db,
            "INSERT INTO t WITH RECURSIVE n (id) AS (SELECT %d UNION ALL SELECT id + 1 FROM n WHERE id < %d) "
            "SELECT id, 'a', '2025-01-01 10:00:00', id, 0 FROM n WHERE id <= %d",
            first, last, last);
}

void fixture_write_model(const struct sync_fixture *fixture)
{
    /* Renamed into place, since a run that has just been started may be reading it. */
    const char *path = write_test_file(
        "model.new", "name: %s\nsource: {%s}\n%s\n%s\n%s\ndestination: {%s, %s}\nstate: {%s, lease: %s}\n",
        fixture->name, fixture->source_keys, fixture->query ? format_text("query: |\n  %s", fixture->query) : "",
        fixture->key ? format_text("primaryKey: %s", fixture->key) : "", fixture->keys, fixture->destination,
        fixture->destination_options, fixture->state_keys, fixture->lease);
    assert_that(rename(path, get_test_path("model.yaml")) == 0);
}

struct process *fixture_start_run_with(const struct sync_fixture *fixture, ...)
{
    const char *args[16] = {RUN};
    va_list flags;
    va_start(flags, fixture);
    for (size_t count = 3; count < COUNT(args) - 1 && (args[count] = va_arg(flags, const char *));)
        count++;
    va_end(flags);
    fixture_write_model(fixture);
    return spillway_start_with(args, (struct process_options){0});
}

void fixture_inject_fault(struct sync_fixture *fixture, enum fault fault, int requests_before_fault)
{
    server_lock(fixture->api->server);
    fixture->fault = fault;
    fixture->requests_before_fault = requests_before_fault;
    fixture->fault_count = 0;
    server_unlock(fixture->api->server);
}

int fixture_get_fault_count(struct sync_fixture *fixture)
{
    server_lock(fixture->api->server);
    int fault_count = fixture->fault_count;
    server_unlock(fixture->api->server);
    return fault_count;
}

const struct request *fixture_get_faulted_request(struct sync_fixture *fixture)
{
    server_lock(fixture->api->server);
    int number = fixture->fault_count ? fixture->faulted_request_number : 0;
    server_unlock(fixture->api->server);
    return number ? receiver_get_request(fixture->api, (size_t)number - 1) : NULL;
}

struct process *start_run_until_fault(struct sync_fixture *fixture, enum fault fault, int requests_before_fault)
{
    fixture_inject_fault(fixture, fault, requests_before_fault);
    struct process *run = fixture_start_run(fixture);
    WAIT_UNTIL(fixture_get_fault_count(fixture) || !process_is_running(run));
    check(fixture_get_fault_count(fixture), "the run ended first:\n%s%s", run->out, run->err);
    return run;
}

void fixture_recover(struct sync_fixture *fixture)
{
    rotate_token(fixture);
    fixture_inject_fault(fixture, FAULT_NONE, 0);
    struct test_db *state = fixture->state;
    if (state->pg)
        WAIT_UNTIL(!db_int(state, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "
                                  "application_name LIKE 'spillway state%%' AND state <> 'idle'"));
    if (db_int(state, "SELECT count(*) FROM %s = 'spillway_ledgers'",
               state->pg ? "pg_class WHERE relname" : "sqlite_master WHERE name"))
        db_exec(state, "UPDATE spillway_ledgers SET lease_until = lease_until - 60000 WHERE lease_until > 0");
}

void fixture_kill_run(struct sync_fixture *fixture, struct process *run)
{
    assert_exit(process_kill(run), -SIGKILL);
    fixture_recover(fixture);
}

static struct proxy *start_database_proxy(const struct test_db *db, const char **keys)
{
    struct proxy *proxy = proxy_start(db->port);
    *keys = format_text("url: 'postgres://%s@127.0.0.1:%d/%s?sslmode=disable', password: '${secret:pg-password}'",
                        require_env("TEST_PG_USER"), proxy_get_port(proxy), db->name);
    return proxy;
}

struct proxy *fixture_proxy_state(struct sync_fixture *fixture)
{
    return start_database_proxy(fixture->state, &fixture->state_keys);
}

struct proxy *fixture_proxy_source(struct sync_fixture *fixture)
{
    return start_database_proxy(fixture->db, &fixture->source_keys);
}

const char *dump_table_records(struct test_db *db, const char *from)
{
    const char *records =
        db_query(db, "SELECT '{\"id\":' || id || ',\"plan\":\"' || plan || '\"}' FROM %s ORDER BY id", from);
    return *records ? format_text("%s\n", records) : "";
}

const char *fixture_dump_ledger(struct sync_fixture *fixture)
{
    return format_text("%s\n%s", db_query(fixture->state, "SELECT meta FROM spillway_ledgers ORDER BY id"),
                       db_query(fixture->state, "SELECT last, %s(data) FROM spillway_pages ORDER BY ledger, last",
                                fixture->state->pg ? "md5" : "hex"));
}

int64_t fixture_count_pages_read(struct sync_fixture *fixture)
{
    /* A session reports its counts as it ends. */
    WAIT_UNTIL(!db_int(fixture->state, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "
                                       "application_name LIKE 'spillway state%%'"));
    return db_int(fixture->state, "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables "
                                  "WHERE relname = 'spillway_pages'");
}
