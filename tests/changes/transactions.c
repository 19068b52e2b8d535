/* Transactions that are long, large, prepared, rolled back, or committed but not yet visible. */
#include "tests/changes/fixture.h"

#define LARGE_WRITE "INSERT INTO unrelated (filler) SELECT repeat('x', 100) FROM generate_series(1, 2000)"

TEST_WITH_EACH_SERVER(transactions, only_committed_transactions_are_delivered)
{
    set_server_option(fixture, "logical_decoding_work_mem", "64kB");
    run_first_sync(fixture);
    struct test_db *writer = db_connect(fixture->db);
    db_exec(writer, "BEGIN; UPDATE customers SET email = 'long' WHERE id = 1; " LARGE_WRITE);
    assert_text(sync_by_key(fixture), "");
    db_exec(fixture->db, "UPDATE customers SET email = 'short' WHERE id = 2");
    assert_text(sync_by_key(fixture), "+2");
    db_exec(writer, "SAVEPOINT s; DELETE FROM customers WHERE id = 3; " LARGE_WRITE "; ROLLBACK TO s; COMMIT");
    assert_text(sync_by_key(fixture), "+1");

    db_exec(writer, "BEGIN; UPDATE customers SET email = 'two-phase' WHERE id = 4; PREPARE TRANSACTION 'p'");
    assert_text(sync_by_key(fixture), "");
    db_exec(writer, "COMMIT PREPARED 'p'");
    assert_text(sync_by_key(fixture), "+4");
    assert_that(db_int(fixture->db, "SELECT stream_txns FROM pg_stat_replication_slots") > 0);
    assert_synced(fixture);
}

TEST_WITH_EACH_SERVER(transactions, a_log_that_ends_inside_a_record_is_read_up_to_that_record)
{
    run_first_sync(fixture);
    struct test_db *writer = db_connect(fixture->db);
    db_exec(writer, "BEGIN");
    for (int id = 1; id <= 3; id++) {
        db_exec(fixture->db, LARGE_WRITE "; DELETE FROM customers WHERE id = %d", id);
        db_exec(writer, LARGE_WRITE);
        /* The WAL writer flushes only the full pages of an open transaction. */
        WAIT_UNTIL(db_int(writer, "INSERT INTO unrelated (filler) VALUES (repeat('x', 1000));"
                                  "SELECT (pg_current_wal_flush_lsn() - '0/0') %% 8192") == 0);
        assert_text(sync_by_key(fixture), format_text("-%d", id));
    }
}

TEST_WITH_EACH_SERVER(transactions, an_oversized_transaction_causes_a_scan_only_once_it_commits)
{
    static const char insert[] = "BEGIN; INSERT INTO customers SELECT n, 'bulk', 1 FROM generate_series(100, 15099) n";
    set_server_option(fixture, "logical_decoding_work_mem", "64kB");
    run_first_sync(fixture);
    struct test_db *writer = db_connect(fixture->db);
    db_exec(writer, "%s; ROLLBACK; %s", insert, insert);
    assert_text(sync_by_key(fixture), "");
    db_exec(writer, "COMMIT");
    struct process *run = assert_ok(run_sync(fixture), "wholeRead=true added=15000");
    assert_that(summary_get_int(run, "changeEvents") < 15000);
    assert_text((receiver_take_changes(fixture->api), sync_by_key(fixture)), "");
}

TEST_WITH_EACH_SERVER(transactions, the_position_does_not_pass_an_invisible_commit)
{
    run_first_sync(fixture);
    struct test_db *writer = hold_commit(fixture, "UPDATE customers SET email = 'held' WHERE id = 1");
    db_exec(fixture->db, "UPDATE customers SET email = 'later' WHERE id = 2");
    assert_text(sync_by_key(fixture), "+2");
    assert_text(sync_by_key(fixture), "");
    release_commit(fixture, writer);
    assert_text(sync_by_key(fixture), "+1");
}

TEST_WITH_EACH_SERVER(transactions, an_invisible_commit_in_a_skipped_backlog_causes_another_scan)
{
    run_first_sync(fixture);
    struct test_db *writer = hold_commit(fixture, "UPDATE order_items SET amount = 1 WHERE id = 1001");
    db_exec(fixture->db, "ALTER TABLE plans ADD COLUMN price int");
    assert_text(sync_by_scan(fixture, "columns"), "");
    assert_text(sync_by_key(fixture), "");
    release_commit(fixture, writer);
    assert_text(sync_by_scan(fixture, "was in progress during the previous full scan"), "+1");
    assert_text(sync_by_key(fixture), "");
}

TEST_WITH_EACH_SERVER(transactions, a_transaction_that_is_open_during_a_skip_needs_no_second_scan)
{
    run_first_sync(fixture);
    struct test_db *writer = db_connect(fixture->db);
    db_exec(writer, "BEGIN; UPDATE order_items SET amount = 1 WHERE id = 1001");
    db_exec(fixture->db, "ALTER TABLE plans ADD COLUMN price int");
    assert_text(sync_by_scan(fixture, "columns"), "");
    db_exec(writer, "COMMIT");
    assert_text(sync_by_key(fixture), "+1");
}

TEST_WITH_EACH_SERVER(transactions, slot_creation_waits_for_a_transaction_in_progress)
{
    struct test_db *writer = db_connect(fixture->db);
    db_exec(writer, "BEGIN; UPDATE customers SET email = 'concurrent' WHERE id = 1");
    struct process *run = start_sync(fixture, NULL);
    WAIT_UNTIL(db_int(fixture->db, "SELECT count(*) FROM pg_replication_slots"));
    db_exec(writer, "COMMIT");
    assert_ok(run, "added=20");
    assert_synced(fixture);
}
