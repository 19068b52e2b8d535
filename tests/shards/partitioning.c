/* How shards partition the rows and divide the rate limit. */
#include "tests/shards/shard_fixture.h"

enum { ROWS = 1200, SHARDS = 4 };

static void assert_even(const struct shard_fixture *fixture, const char *name, const char *columns, const char *key)
{
    struct receiver *api = receiver_start((struct receiver_options){.key = key});
    write_model("{name: %s, source: {%s}, state: {%s}, query: \"SELECT %s FROM t\", primaryKey: [%s],"
                " destination: {url: '%s'}}",
                name, fixture->source->keys, fixture->state->keys, columns, key, api->url);
    struct process *runs[SHARDS];
    for (int i = 0; i < SHARDS; i++)
        runs[i] = start_shard(i, SHARDS);
    for (int i = 0; i < SHARDS; i++) {
        /* Four standard deviations. */
        int64_t read = summary_get_int(assert_exit(runs[i], 0), "read");
        check(llabs(read - ROWS / SHARDS) <= 60, "shard %d read %lld keys of the kind %s", i, (long long)read, name);
    }
    assert_int(receiver_get_size(api), ROWS);
    assert_int(receiver_get_record_count(api), ROWS);
}

static void assert_even_for_common_keys(const struct shard_fixture *fixture)
{
    assert_even(fixture, "serial", "id AS k", "k");
    assert_even(fixture, "multiples", "CAST(id AS bigint) * -4294967296 AS k", "k");
    assert_even(fixture, "prefix", "'the same long prefix, é東 ' || id AS k", "k");
    assert_even(fixture, "one-tenant", "7 AS a, id * 4 AS b", "a,b");
    assert_even(fixture, "twins", "id AS a, id AS b", "a,b");
}

Test(partitioning, is_even_for_any_postgres_keys)
{
    struct shard_fixture fixture = shard_fixture_new(POSTGRES, SQLITE, ROWS);
    assert_even_for_common_keys(&fixture);
    assert_even(&fixture, "uuid", "(lpad(to_hex(id), 8, '0') || repeat('0', 24))::uuid AS k", "k");
    assert_even(&fixture, "weeks", "date '2000-01-01' + id * 28 AS k", "k");
    assert_even(&fixture, "decimals", "(id * 0.5)::numeric(10, 2) AS k", "k");
    assert_even(&fixture, "instants", "id % 2 = 0 AS a, timestamptz '2025-01-01Z' + id * interval '0.25 s' AS b",
                "a,b");
}

Test(partitioning, is_even_for_any_sqlite_keys)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, POSTGRES, ROWS);
    assert_even_for_common_keys(&fixture);
}

/* Evaluating row 7 is an SQL error, so a shard that succeeds did not request that row. */
Test(partitioning, is_done_by_the_server)
{
    struct shard_fixture fixture = shard_fixture_new(POSTGRES, SQLITE, 100);
    write_model("{name: t, source: {%s}, query: 'SELECT id, 1 / (id - 7) AS v FROM t', primaryKey: id,"
                " destination: {url: '%s'}}",
                fixture.source->keys, fixture.api->url);
    int failed = 0;
    for (int i = 0; i < SHARDS; i++)
        failed += process_wait(start_shard(i, SHARDS))->status != 0;
    assert_int(failed, 1);
}

Test(partitioning, a_bad_shard_is_refused)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, 10);
    for (const char *const *shard =
             ARGS("3/3", "-1/3", "0/0", "1", "a/b", "1/2/3", "", "$(JOB_COMPLETION_INDEX)/3", "0/99999999999999999999");
         *shard; shard++)
        assert_contains(assert_exit(spillway(RUN, "--shard", *shard), 2)->err, "--shard");
    assert_int(receiver_get_request_count(fixture.api), 0);
}

Test(partitioning, a_null_key_fails_one_shard_and_is_not_dropped_by_all)
{
    for (enum database_kind source = POSTGRES; source <= SQLITE; source++) {
        struct shard_fixture fixture = shard_fixture_new(source, POSTGRES, 20);
        write_model("{name: t, source: {%s}, state: {%s}, query: 'SELECT nullif(id, 7) AS id FROM t', primaryKey: id,"
                    " destination: {url: '%s'}}",
                    fixture.source->keys, fixture.state->keys, fixture.api->url);
        int failed = 0;
        for (int i = 0; i < SHARDS; i++)
            failed += process_wait(start_shard(i, SHARDS))->status == 2;
        assert_that(failed >= 1);
    }
}

Test(partitioning, shards_never_overwrite_one_file)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, 10);
    write_model("{name: t, source: {%s}, query: 'SELECT * FROM t', primaryKey: id, destination: {url: 'file://%s'}}",
                fixture.source->keys, get_test_path("out.csv"));
    assert_error(start_shard(0, 2), 2, "shard");
    assert_that(!test_file_exists("out.csv"));
}

/* Only a lower bound on the time, which no slow machine can break. */
Test(partitioning, divides_the_rate)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, 60);
    write_mirror_model(&fixture, "", "rate: 20/1s, batch: {rows: 1},");
    struct process *run = assert_exit(start_shard(0, SHARDS), 0);
    int64_t requests = summary_get_int(run, "requests");
    assert_that(requests > 10);
    assert_that(run->elapsed_ms >= (requests - 5) * 200);
}

Test(partitioning, divides_a_rate_below_one_request_per_shard)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, 60);
    write_mirror_model(&fixture, "", "rate: 2/500ms, batch: {rows: 6},");
    struct process *run = assert_exit(start_shard(0, SHARDS), 0);
    int64_t requests = summary_get_int(run, "requests");
    assert_that(requests > 1);
    assert_that(run->elapsed_ms >= (requests - 1) * 1000);
}
