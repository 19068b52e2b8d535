#include "tests/shards/shard_fixture.h"

#define SHARDS_MAX 16

struct shard_fixture shard_fixture_new(enum database_kind source, enum database_kind state, int rows)
{
    struct shard_fixture fixture = {
        .source = source == POSTGRES ? db_postgres() : db_sqlite("source.db"),
        .state = state == POSTGRES ? db_postgres() : db_sqlite("state.db"),
        .api = receiver_start((struct receiver_options){0}),
    };
    db_exec(fixture.source,
            "CREATE TABLE t (id int PRIMARY KEY, v int, at int);"
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "
            "INSERT INTO t SELECT i, 0, i FROM n",
            rows);
    write_mirror_model(&fixture, "", "");
    return fixture;
}

void write_mirror_model(const struct shard_fixture *fixture, const char *keys, const char *destination_keys)
{
    write_model("{name: t, source: {%s}, state: {%s, lease: 3s}, query: 'SELECT id, v, at FROM t', primaryKey: id,\n"
                " mode: mirror, maxDeletes: 90%%, %s destination: {%s url: '%s', delete: {url: '%s'}}}\n",
                fixture->source->keys, fixture->state->keys, keys, destination_keys, fixture->api->url,
                fixture->api->delete_url);
}

struct process *start_shard(int shard, int shards)
{
    return shards == 1 ? spillway_start(RUN) : spillway_start(RUN, "--shard", format_text("%d/%d", shard, shards));
}

int64_t run_all_shards(int shards, const char *field)
{
    struct process *runs[SHARDS_MAX];
    assert_that(shards <= SHARDS_MAX);
    for (int i = 0; i < shards; i++)
        runs[i] = start_shard(i, shards);
    int64_t sum = 0;
    for (int i = 0; i < shards; i++)
        sum += summary_get_int(assert_ok(runs[i], "status=ok"), field);
    return sum;
}

const char *dump_source_records(const struct shard_fixture *fixture)
{
    const char *rows = db_query(fixture->source, "SELECT '{\"id\":' || id || ',\"v\":' || v || ',\"at\":' || at || '}' "
                                                 "FROM t ORDER BY id");
    return *rows ? format_text("%s\n", rows) : "";
}

void reject_row_7(const struct request *request, struct response *response, void *context)
{
    (void)context;
    if (strstr(request->body.data, "{\"id\":7,"))
        response->status = 422;
}
