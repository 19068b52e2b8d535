/* The model's other keys and commands, across a change in the number of shards. */
#include "tests/shards/shard_fixture.h"

enum { ROWS = 60 };

Test(reshard_features, status_and_rejects_count_each_row_once_during_a_reshard)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, POSTGRES, ROWS);
    receiver_set_handler(fixture.api, reject_row_7, NULL);
    for (int i = 0; i < 2; i++)
        process_wait(start_shard(i, 2));
    for (int i = 0; i < 3; i++) {
        assert_ok(spillway("status", "model.yaml", "--json"), "owed=1 rejected=1");
        assert_int(count_substring(assert_exit(spillway("rejects", "model.yaml"), 0)->out, "422"), 1);
        assert_exit(start_shard(i, 3), 0);
    }
    assert_ok(spillway("status", "model.yaml", "--json"), "rows=59 owed=1 rejected=1 shards=3");
    assert_text(db_query(fixture.state, "SELECT DISTINCT shards FROM spillway_ledgers"), "3");
}

Test(reshard_features, reset_clears_every_generation)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, ROWS);
    run_all_shards(2, "read");
    assert_exit(start_shard(0, 3), 0);
    assert_exit(spillway("reset", "model.yaml", "--yes"), 0);
    assert_int(run_all_shards(2, "added"), ROWS);
    assert_synced(&fixture);
}

Test(reshard_features, once_applies_to_each_shard_and_not_to_the_next_generation)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, ROWS);
    run_all_shards(1, "read");
    write_mirror_model(&fixture, "once: {id: a, do: full},", "");
    assert_int(run_all_shards(2, "changed"), ROWS);
    assert_int(run_all_shards(3, "requests"), 0);
    write_mirror_model(&fixture, "once: {id: b, do: reset},", "");
    assert_int(run_all_shards(2, "added"), ROWS);
    assert_int(run_all_shards(1, "requests"), 0);
}

/* The result must not depend on which shard ran. Sending twice is harmless, but adopting twice would lose changes. */
Test(reshard_features, once_that_only_one_shard_did_loses_nothing)
{
    for (int shard = 0; shard < 2; shard++) {
        struct shard_fixture fixture = shard_fixture_new(POSTGRES, POSTGRES, ROWS);
        run_all_shards(2, "read");
        write_mirror_model(&fixture, "once: {id: a, do: full},", "");
        assert_exit(start_shard(shard, 2), 0);
        run_all_shards(3, "read");
        for (int id = 1; id <= ROWS; id++)
            assert_that(receiver_get_delivery_count(fixture.api, format_text("%d", id)) >= 2);

        write_mirror_model(&fixture, "once: {id: b, do: adopt},", "");
        assert_exit(start_shard(shard, 3), 0);
        db_exec(fixture.source, "UPDATE t SET v = 1");
        run_all_shards(2, "read");
        assert_synced(&fixture);
    }
}

Test(reshard_features, a_new_destination_gets_every_row_although_one_shard_had_switched)
{
    for (int shard = 0; shard < 2; shard++) {
        struct shard_fixture fixture = shard_fixture_new(POSTGRES, POSTGRES, ROWS);
        run_all_shards(2, "read");
        fixture.api = receiver_start((struct receiver_options){0});
        write_mirror_model(&fixture, "", "");
        assert_exit(start_shard(shard, 2), 0);
        run_all_shards(3, "read");
        assert_synced(&fixture);
    }
}

Test(reshard_features, a_changed_key_is_still_refused)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, ROWS);
    run_all_shards(2, "read");
    write_model("{name: t, source: {%s}, state: {%s}, query: 'SELECT id, v, at FROM t', primaryKey: at,"
                " destination: {url: '%s'}}",
                fixture.source->keys, fixture.state->keys, fixture.api->url);
    assert_error(start_shard(2, 3), 2, "reset");
}

Test(reshard_features, a_soft_deleted_row_is_removed_once)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, ROWS);
    write_mirror_model(&fixture, "deleteColumn: v,", "");
    run_all_shards(2, "read");
    db_exec(fixture.source, "UPDATE t SET v = 1 WHERE id <= 10");
    assert_int(run_all_shards(3, "removed"), 10);
    assert_int(run_all_shards(2, "requests"), 0);
    assert_int(receiver_get_size(fixture.api), ROWS - 10);
}

Test(reshard_features, shards_merge_into_one_table)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, SQLITE, ROWS);
    struct test_db *target = db_postgres();
    write_model("{name: t, source: {%s}, query: 'SELECT id, v, at FROM t', primaryKey: id, mode: mirror,"
                " destination: {%s, table: copy, write: merge}}",
                fixture.source->keys, target->keys);
    for (int shards = 3; shards > 0; shards--) {
        run_all_shards(shards, "read");
        assert_text(db_query(target, "SELECT id, v, at FROM copy ORDER BY id"),
                    db_query(fixture.source, "SELECT * FROM t ORDER BY id"));
        db_exec(fixture.source, "UPDATE t SET v = v + 1 WHERE id %% 2 = 0; UPDATE t SET id = -id WHERE id %% 7 = 0");
    }
}

/* A shard that is migrating its entries is killed at every third packet to the state database in turn. */
Test(reshard_features, a_reshard_can_be_killed_at_any_packet)
{
    struct shard_fixture fixture = shard_fixture_new(SQLITE, POSTGRES, ROWS);
    const char *direct_keys = fixture.state->keys;
    struct proxy *proxy = proxy_start(fixture.state->port);
    const char *proxied_keys = db_get_keys_for_port(fixture.state, proxy_get_port(proxy));
    int shards = 2;
    run_all_shards(shards, "read");
    for (int sends = (int)(get_env_int("SEED", 1) % 3) + 1, was_interrupted = true; was_interrupted; sends += 3) {
        db_exec(fixture.source, "UPDATE t SET v = 1 - v WHERE id %% 2 = 0; UPDATE t SET id = -id WHERE id %% 3 = 0");
        fixture.state->keys = proxied_keys;
        write_mirror_model(&fixture, "", "");
        proxy_set_rule(proxy, (struct proxy_rule){.action = PROXY_STALL, .after_sends = sends});
        shards = 5 - shards;
        struct process *run = start_shard(sends / 6 % shards, shards);
        WAIT_UNTIL((was_interrupted = proxy_is_triggered(proxy)) || !process_is_running(run));
        process_kill(run);
        proxy_set_rule(proxy, (struct proxy_rule){.action = PROXY_RESET});
        db_exec(fixture.state, "UPDATE spillway_ledgers SET lease_until = 1 WHERE lease_until > 0");

        db_exec(fixture.source, "UPDATE t SET v = 1 - v WHERE id %% 2 = 0; UPDATE t SET id = -id WHERE id %% 3 = 0");
        fixture.state->keys = direct_keys;
        write_mirror_model(&fixture, "", "");
        run_all_shards(sends % 2 ? shards : (shards = 5 - shards), "read");
        assert_int(receiver_get_size(fixture.api), ROWS);
        assert_synced(&fixture);
    }
}
