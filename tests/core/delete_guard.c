/* maxDeletes guards every way in which rows can disappear from a destination. */
#include "tests/support/sync_fixture.h"

static struct sync_fixture *new_synced_fixture(int row_count, const char *keys)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, row_count);
    fixture->keys = keys;
    assert_exit(fixture_run(fixture), 0);
    return fixture;
}

#define assert_deletes_refused(run) assert_summary(assert_error(run, 2, "--allow-deletes"), "error.code=max_deletes")

Test(delete_guard, the_default_starts_above_ten_deletes)
{
    struct sync_fixture *fixture = new_synced_fixture(12, "mode: mirror");
    db_exec(fixture->db, "DELETE FROM t WHERE id > 1");
    assert_deletes_refused(fixture_run(fixture));
    assert_int(receiver_get_size(fixture->api), 12);
    fixture_add_rows(fixture, 2, 2);
    assert_ok(fixture_run(fixture), "removed=10");
}

Test(delete_guard, an_explicit_limit_has_no_minimum_count)
{
    struct sync_fixture *fixture = new_synced_fixture(100, "mode: mirror\nmaxDeletes: 0%");
    db_exec(fixture->db, "DELETE FROM t WHERE id = 1");
    assert_deletes_refused(fixture_run(fixture));
    fixture->keys = "mode: mirror\nmaxDeletes: 1%";
    assert_ok(fixture_run(fixture), "removed=1");
}

Test(delete_guard, applies_to_each_shard)
{
    struct sync_fixture *fixture = new_synced_fixture(600, "mode: mirror");
    db_exec(fixture->db, "DELETE FROM t WHERE id > 1");
    for (int shard = 0; shard < 8; shard++)
        assert_deletes_refused(fixture_run(fixture, "--shard", format_text("%d/8", shard)));
    assert_int(receiver_get_size(fixture->api), 600);
}

Test(delete_guard, an_explicit_limit_applies_to_the_delete_column)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 10);
    fixture->query = "SELECT id, plan, gone, seq FROM t";
    fixture->keys = "deleteColumn: gone\nmaxDeletes: 20%\ncursor: {column: seq, lookback: 0s}";
    assert_ok(fixture_run(fixture), "added=10");
    db_exec(fixture->db, "UPDATE t SET gone = 1, seq = 20 WHERE id <= 2");
    assert_ok(fixture_run(fixture), "removed=2 wholeRead=false");
    db_exec(fixture->db, "UPDATE t SET gone = 1, seq = 21 WHERE id <= 5");
    assert_deletes_refused(fixture_run(fixture));
    assert_int(receiver_get_size(fixture->api), 8);
    assert_ok(fixture_run(fixture, "--allow-deletes"), "removed=3");
}

/* A destination that each run rewrites in full: a `replace` table or a file, with or without a primary key. */
struct rewrite_case {
    struct sync_fixture *fixture;
    struct test_db *table; /* NULL for a file */
    const char *path;
};

enum { REWRITE_CASE_COUNT = 4 };

static struct rewrite_case start_rewrite_case(struct sync_fixture *fixture, int index, int row_count)
{
    struct rewrite_case rewrite = {fixture, NULL, format_text("out-%d", index)};
    db_exec(fixture->db, "DELETE FROM t");
    fixture_add_rows(fixture, 1, row_count);
    fixture->name = rewrite.path;
    fixture->key = index % 2 ? "id" : NULL;
    rewrite.table = index < 2 ? db_sqlite(rewrite.path) : NULL;
    fixture->destination = rewrite.table ? format_text("%s, table: copy, write: replace", rewrite.table->keys)
                                         : format_text("url: 'file:%s', format: ndjson", rewrite.path);
    assert_exit(fixture_run(fixture), 0);
    return rewrite;
}

static int64_t count_rows(struct rewrite_case rewrite)
{
    return rewrite.table ? db_int(rewrite.table, "SELECT count(*) FROM copy")
                         : count_substring(read_test_file(rewrite.path), "\n");
}

Test(delete_guard, an_explicit_limit_applies_to_replaced_tables_and_files)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 0);
    fixture->keys = "maxDeletes: 20%";
    for (int index = 0; index < REWRITE_CASE_COUNT; index++) {
        struct rewrite_case rewrite = start_rewrite_case(fixture, index, 10);
        db_exec(fixture->db, "DELETE FROM t WHERE id > 7");
        assert_deletes_refused(fixture_run(fixture));
        assert_int(count_rows(rewrite), 10);
        fixture_add_rows(fixture, 8, 8);
        assert_exit(fixture_run(fixture), 0);
        assert_int(count_rows(rewrite), 8);
    }
}

Test(delete_guard, an_empty_result_does_not_clear_a_table_or_file)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 0);
    for (int index = 0; index < REWRITE_CASE_COUNT; index++) {
        fixture->keys = "";
        struct rewrite_case rewrite = start_rewrite_case(fixture, index, 11);
        db_exec(fixture->db, "DELETE FROM t");
        assert_deletes_refused(fixture_run(fixture));
        assert_int(count_rows(rewrite), 11);
        assert_exit(fixture_run(fixture, "--allow-deletes"), 0);
        assert_int(count_rows(rewrite), 0);

        fixture_add_rows(fixture, 1, 11);
        assert_exit(fixture_run(fixture), 0);
        db_exec(fixture->db, "DELETE FROM t");
        fixture->keys = "maxDeletes: 100%";
        assert_exit(fixture_run(fixture), 0);
        assert_int(count_rows(rewrite), 0);
    }
}

Test(delete_guard, an_empty_result_does_not_clear_a_file_that_has_no_state)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 11);
    write_model("{name: t, source: {%s}, query: SELECT id FROM t, destination: {url: 'file:out.csv'}}",
                fixture->db->keys);
    assert_ok(spillway(RUN), "read=11");
    db_exec(fixture->db, "DELETE FROM t");
    assert_deletes_refused(spillway(RUN));
    assert_int(count_substring(read_test_file("out.csv"), "\n"), 12);
}
