/* A table `t (id, v, at)` that is synced to a receiver, with the source and the state each in either database. */
#pragma once

#include "tests/support/support.h"

struct shard_fixture {
    struct test_db *source;
    struct test_db *state;
    struct receiver *api;
};

enum database_kind { POSTGRES, SQLITE };

struct shard_fixture shard_fixture_new(enum database_kind source, enum database_kind state, int rows);

/* A mirror, with more keys for the model and for its destination; each is empty or ends in a comma. */
void write_mirror_model(const struct shard_fixture *fixture, const char *keys, const char *destination_keys);

struct process *start_shard(int shard, int shards) NEVER_NULL; /* one of one is run without --shard */
int64_t run_all_shards(int shards, const char *field); /* concurrently; returns the sum of `field` in their summaries */

server_handler reject_row_7;

#define assert_synced(fixture) assert_text(receiver_dump((fixture)->api), dump_source_records(fixture))
const char *dump_source_records(const struct shard_fixture *fixture) NEVER_NULL;

/* Defines a test for each database, which calls `static void NAME(enum database_kind)`. */
#define TEST_WITH_EACH_DATABASE(suite, name) \
    Test(suite, name##_postgres)             \
    {                                        \
        name(POSTGRES);                      \
    }                                        \
    Test(suite, name##_sqlite)               \
    {                                        \
        name(SQLITE);                        \
    }
