/* `job` and the meilisearch recipe, against a real server. */
#include <unistd.h>

#include "tests/support/support.h"

static const char *get_index_name(void)
{
    return format_text("people-%d", getpid());
}

static const struct process *get_resource(const char *path)
{
    return assert_exit(run_command("curl", "-sS", "--fail-with-body", "--oauth2-bearer",
                                   require_env("TEST_MEILISEARCH_KEY"),
                                   format_text("%s%s", require_env("TEST_MEILISEARCH_URL"), path)),
                       0);
}

static int64_t count_tasks(void)
{
    return summary_get_int(get_resource(format_text("/tasks?indexUids=%s&limit=1", get_index_name())), "total");
}

static struct test_db *create_people_table(int row_count)
{
    struct test_db *db = db_sqlite("source.db");
    db_exec(db,
            "CREATE TABLE people (id TEXT, n INTEGER, plan TEXT);"
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
            "INSERT INTO people SELECT 'p' || i, i, 'free' FROM n",
            row_count);
    write_secret("key", require_env("TEST_MEILISEARCH_KEY"));
    return db;
}

static void write_mirror(const struct test_db *db, const char *key, const char *options)
{
    write_model(
        "{name: people, source: {%s}, query: SELECT * FROM people, primaryKey: %s, mode: mirror, state: {lease: 2s},"
        "destination: {recipe: meilisearch, with: {url: '%s', index: %s}, auth: {bearer: '${secret:key}'}, %s}}",
        db->keys, key, require_env("TEST_MEILISEARCH_URL"), get_index_name(), options);
}

static void assert_index_equals(struct test_db *db, const char *condition)
{
    const struct process *documents = get_resource(format_text("/indexes/%s/documents?limit=10000", get_index_name()));
    db_exec(db,
            "DROP TABLE IF EXISTS found; CREATE TABLE found AS SELECT value ->> 'id' AS id, value ->> 'n' AS n,"
            " value ->> 'plan' AS plan FROM json_each('%s', '$.results')",
            documents->out);
    assert_text(db_query(db, "SELECT * FROM found ORDER BY n"),
                db_query(db, "SELECT * FROM people WHERE %s ORDER BY n", condition));
}

/* Kills a run once it has submitted `task_count` tasks. */
static void kill_run_after_tasks(int task_count)
{
    int64_t expected_count = count_tasks() + task_count;
    struct process *run = spillway_start(RUN);
    WAIT_UNTIL(count_tasks() >= expected_count || !process_is_running(run));
    process_kill(run);
}

Test(meilisearch, a_mirror_with_edits_deletes_kills_and_an_invalid_id_equals_the_query)
{
    struct test_db *db = create_people_table(1000);
    db_exec(db, "UPDATE people SET id = 'not an id' WHERE n = 123");
    write_mirror(db, "id", "batch: {rows: 50}, concurrency: 4");
    kill_run_after_tasks(3);
    db_exec(db, "DELETE FROM people WHERE n %% 10 = 0; UPDATE people SET plan = 'pro' WHERE n %% 10 = 1");
    kill_run_after_tasks(5);
    db_exec(db, "UPDATE people SET plan = 'team' WHERE n %% 20 = 1; INSERT INTO people VALUES ('p10', 10, 'back')");
    assert_summary(assert_exit(spillway(RUN), 3), "rejected=1");
    assert_index_equals(db, "n <> 123");
    struct process *rejects = spillway("rejects", "model.yaml", "--json");
    assert_int(yyjson_arr_size(summary_get(assert_ok(rejects, "rejects.0.status=400"), "rejects")), 1);
    assert_contains(summary_get_text(rejects, "rejects.0.reason"), "not an id");

    db_exec(db, "UPDATE people SET id = 'p123' WHERE n = 123");
    assert_ok(spillway(RUN), "added=1 rejected=0");
    assert_index_equals(db, "true");
}

Test(meilisearch, a_failed_task_is_bisected_and_the_next_run_sends_only_the_reject)
{
    struct test_db *db = create_people_table(64);
    db_exec(db, "UPDATE people SET id = 'a@b' WHERE n = 20");
    write_mirror(db, "id", "");
    assert_summary(assert_exit(spillway(RUN), 3), "added=63 rejected=1 owed=1");
    assert_int(count_tasks(), 13);
    assert_ok(spillway(RUN), "rejected=1");
    assert_int(count_tasks(), 14);
    assert_index_equals(db, "n <> 20");
}

Test(meilisearch, another_primary_key_stops_the_run_and_rejects_no_row)
{
    struct test_db *db = create_people_table(4);
    write_mirror(db, "id", "");
    assert_ok(spillway(RUN), "added=4");
    assert_exit(spillway("reset", "model.yaml", "--yes"), 0);
    write_mirror(db, "n", "");
    assert_summary(assert_error(spillway(RUN), 2, "index_primary_key_already_exists"), "added=0 rejected=0");
}

Test(meilisearch, without_job_a_202_acknowledges_nothing)
{
    write_mirror(create_people_table(4), "id", "job: null, delete: {job: null}");
    assert_summary(assert_error(spillway(RUN), 2, "destination.job"), "added=0");
}
