/* A small table in PostgreSQL, a receiver, and a model that mirrors the one to the other. */
#pragma once

#include "tests/support/support.h"

struct sync_fixture {
    struct test_db *db;
    struct receiver *api;
};

static inline void write_sync_model(const struct sync_fixture *fixture, const char *name, const char *destination_keys)
{
    write_model("name: %s\nsource: {%s}\nquery: TABLE customers\nprimaryKey: id\nmode: mirror\n"
                "cursor: {column: updated_at}\nstate: {%s, lease: 2s}\n"
                "destination: {url: '%s', delete: {url: '%s'}, %s}\n",
                name, fixture->db->keys, fixture->db->keys, fixture->api->url, fixture->api->delete_url,
                destination_keys);
}

static inline struct sync_fixture open_sync_fixture(int rows)
{
    struct sync_fixture fixture = {db_postgres(), receiver_start((struct receiver_options){0})};
    db_exec(fixture.db,
            "CREATE TABLE customers AS SELECT id, 'user' || id AS email, '2025-01-01Z'::timestamptz AS updated_at "
            "FROM generate_series(1, %d) id; ALTER TABLE customers ADD PRIMARY KEY (id)",
            rows);
    write_sync_model(&fixture, "shop", "");
    return fixture;
}

#define RUN_ON_MODEL(name, ...) spillway(name, "model.yaml", __VA_ARGS__)
#define GET_OUTPUT(name) assert_exit(spillway(name, "model.yaml"), 0)->out
