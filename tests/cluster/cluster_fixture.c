#include "tests/cluster/cluster_fixture.h"

#include "base/hash.h"

#define CA_FILE "caFile: /etc/spillway/secrets/ca.crt"

/* The test's servers listen on the node's loopback, which a pod cannot reach. */
static int expose_port(int port)
{
    struct process *relay =
        process_start(ARGS("socat", "-d", "-d", "-b", "262144", ("TCP-LISTEN:0,fork,nodelay,bind=" NODE_IP),
                           format_text("TCP:127.0.0.1:%d,nodelay", port)),
                      (struct process_options){0});
    const char *address = NULL;
    WAIT_UNTIL((address = strstr(read_test_file(relay->err_path), NODE_IP ":")) && strchr(address, '\n'));
    return (int)strtol(address + strlen(NODE_IP ":"), NULL, 10);
}

static const char *format_account_keys(const struct cluster_fixture *fixture, const char *role, int port)
{
    return format_text("url: 'postgres://%s_%s@server.test:%d/%s', password: '${secret:db-password}', " CA_FILE,
                       fixture->db->name, role, port, fixture->db->name);
}

static void prepare_database(struct test_db *db, int rows)
{
    db_exec(db, "CREATE TABLE t AS SELECT id, 0 AS v FROM generate_series(1, %d) AS id", rows);
    db_exec(db, "REVOKE ALL ON DATABASE %s FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC", db->name);
    const char *reader = format_text("%s_reader", db->name);
    const char *state = format_text("%s_state", db->name);
    for (const char *const *role = ARGS(reader, state); *role; role++)
        db_exec(db, "CREATE ROLE %s LOGIN PASSWORD 'db-s3cret'; GRANT CONNECT ON DATABASE %s TO %s", *role, db->name,
                *role);
    db_exec(db, "GRANT USAGE ON SCHEMA public TO %s; GRANT SELECT ON t TO %s", reader, reader);
    db_exec(db, "CREATE SCHEMA %s; GRANT USAGE, CREATE ON SCHEMA %s TO %s", state, state, state);
}

struct cluster_fixture cluster_fixture_new(int rows, struct receiver_options api)
{
    api.server.tls = true;
    struct cluster_fixture fixture = {
        .namespace = format_text("test-%llx", (unsigned long long)random_get_u64()),
        .db = db_postgres(),
        .api = receiver_start(api),
    };
    prepare_database(fixture.db, rows);
    int db_port = expose_port(fixture.db->port);
    int api_port = expose_port(server_get_port(fixture.api->server));
    fixture.source = format_account_keys(&fixture, "reader", db_port);
    fixture.state = format_account_keys(&fixture, "state", db_port);
    fixture.destination =
        format_text("url: 'https://server.test:%d/rows', delete: {url: 'https://server.test:%d/rows/delete'},"
                    " auth: {bearer: '${secret:token}'}, " CA_FILE,
                    api_port, api_port);

    (void)kubectl(&fixture, "create", "--filename",
                  write_test_file("namespace.yaml",
                                  "{apiVersion: v1, kind: Namespace, metadata: {name: %s,"
                                  " labels: {pod-security.kubernetes.io/enforce: restricted}}}",
                                  fixture.namespace));
    set_secret_token(&fixture, "first");
    return fixture;
}

void set_secret_token(const struct cluster_fixture *fixture, const char *token)
{
    const char *secret =
        kubectl(fixture, "create", "secret", "generic", "spillway", "--dry-run=client", "--output=yaml",
                "--from-literal=db-password=db-s3cret", format_text("--from-literal=token=%s", token),
                format_text("--from-file=ca.crt=%s", require_env("TEST_CA")));
    (void)kubectl(fixture, "apply", "--filename", write_test_file("secret.yaml", "%s", secret));
}

void install_chart(const struct cluster_fixture *fixture, const char *entry)
{
    const char *common = write_test_file("common.yaml",
                                         COMMON_VALUES "  model: {source: {%s}, state: {%s}, destination: {%s},\n"
                                                       "          query: TABLE t, primaryKey: id, mode: mirror}\n"
                                                       "models: {t: {model: {name: t}}}\n",
                                         fixture->source, fixture->state, fixture->destination);
    assert_exit(run_command("helm", "upgrade", "--install", "sync", (SOURCE_DIR "/helm/spillway"), "--namespace",
                            fixture->namespace, "--values", common, "--values",
                            write_test_file("entry.yaml", "models: {t: {%s}}", entry)),
                0);
}

void start_job(const struct cluster_fixture *fixture, const char *job)
{
    (void)kubectl(fixture, "create", "job", job, "--from=cronjob/sync-t");
}

void wait_for_condition(const struct cluster_fixture *fixture, const char *object, const char *condition)
{
    struct process *wait =
        run_command("kubectl", "--namespace", fixture->namespace, "wait", object, "--for", condition, "--timeout=300s");
    check(wait->status == 0, "%s%s", wait->err, kubectl(fixture, "describe", "jobs,pods"));
}

const char *wait_for_job(const struct cluster_fixture *fixture, const char *job)
{
    /* The first condition says how it will end. The last comes once its pods have. */
    const char *object = format_text("job/%s", job);
    wait_for_condition(fixture, object, "jsonpath={.status.conditions[0].reason}");
    const char *reason = kubectl(fixture, "get", object, "--output=jsonpath={.status.conditions[0].reason}");
    bool complete = strcmp(reason, "CompletionsReached") == 0;
    wait_for_condition(fixture, object, complete ? "condition=Complete" : "condition=Failed");
    return complete ? "Complete" : reason;
}

const char *run_job(const struct cluster_fixture *fixture, const char *job)
{
    start_job(fixture, job);
    return wait_for_job(fixture, job);
}

const char *get_job_pod_results(const struct cluster_fixture *fixture, const char *job)
{
    const char *pods = kubectl(fixture, "get", "pods", format_text("--selector=job-name=%s", job),
                               "--sort-by=.metadata.creationTimestamp",
                               ("--output=jsonpath={range .items[*].status.containerStatuses[0].state.terminated}"
                                "{.exitCode} {.message}{\"\\n\"}{end}"));
    struct buf lines = {0};
    for (const char *c = pods; *c; c++) {
        if (*c != '\n' || c[1] != '\n')
            buf_append_char(&lines, *c);
    }
    return move_to_test_pool(&lines);
}

void check_completes(const char *file, int line, const struct cluster_fixture *fixture, const char *job)
{
    const char *outcome = wait_for_job(fixture, job);
    if (strcmp(outcome, "Complete") != 0)
        fail_at(file, line, "the Job %s failed with %s:\n%s", job, outcome, get_job_pod_results(fixture, job));
}

void assert_synced(const struct cluster_fixture *fixture)
{
    assert_text(receiver_dump(fixture->api),
                db_query(fixture->db, "SELECT string_agg(row_to_json(t) || E'\\n', '' ORDER BY id) FROM t"));
}
