/* The limits in docs/guarantees.md: input at a limit works, and input past it is refused in bounded memory. */
#include "tests/support/sync_fixture.h"

static const char *repeat_text(const char *text, int count)
{
    struct buf out = {0};
    while (count--)
        buf_append_text(&out, text);
    return move_to_test_pool(&out);
}

static void assert_refused(struct sync_fixture *fixture, const char *expected_error)
{
    size_t requests = receiver_get_request_count(fixture->api);
    int64_t peak_kib = assert_error(fixture_run(fixture), 2, expected_error)->peak_kib;
    check(spillway_is_sanitized() || peak_kib < 64 * 1024, "it took %lld KiB", (long long)peak_kib);
    assert_int(receiver_get_request_count(fixture->api), requests);
}

Test(limits, the_model_file_size_is_limited)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    fixture->keys = format_text("#%s", repeat_text("x", 1000000));
    assert_text(run_and_get_changes(fixture), "+1");
    fixture->keys = format_text("#%s", repeat_text("x", 1 << 20));
    assert_refused(fixture, "1 MiB");
    assert_error(spillway("run", "/dev/zero", "--json"), 2, "1 MiB");
}

Test(limits, nesting_depth_is_limited)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    fixture->destination_options =
        format_text("record: {id: $row.id, deep: %s1%s}", repeat_text("[", 60), repeat_text("]", 60));
    assert_text(run_and_get_changes(fixture), "+1");
    fixture->destination_options = format_text("record: %s", repeat_text("[", 500000));
    assert_refused(fixture, "64");
}

Test(limits, alias_expansion_is_limited)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    for (const char *const *leaf = ARGS("x", repeat_text("x", 100000)); *leaf; leaf++) {
        const char *levels = format_text("&a0 %s", *leaf);
        for (int i = 1; i < 12; i++)
            levels = format_text("%s, &a%d [%s]", levels, i, repeat_text(format_text("*a%d,", i - 1), 10));
        fixture->destination_options = format_text("record: [%s]", levels);
        assert_refused(fixture, "alias");
    }
}

Test(limits, secret_size_is_limited)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    write_secret("api-token", repeat_text("x", 1 << 20));
    assert_refused(fixture, "api-token");
}

Test(limits, key_size_and_column_count_are_limited)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_POSTGRES, 0);
    fixture->query = "SELECT repeat('x', 8180) || n AS id FROM generate_series(1, 5) n";
    assert_ok(fixture_run(fixture), "added=5");
    assert_ok(fixture_run(fixture), "unchanged=5");
    fixture->query = "SELECT repeat('x', 8192) AS id";
    assert_refused(fixture, "8192");
    fixture->key = "[id";
    for (int i = 0; i < 32; i++)
        fixture->key = format_text("%s, c%d", fixture->key, i);
    fixture->key = format_text("%s]", fixture->key);
    assert_refused(fixture, "32 columns");
}

Test(limits, large_rows_are_copied_at_most_three_times)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_POSTGRES, DATABASE_POSTGRES, 0);
    struct receiver *sink = receiver_start((struct receiver_options){.count_only = true});
    fixture->destination = format_text("url: '%s', format: ndjson", sink->url);
    fixture->query =
        "SELECT id, repeat('x', CASE WHEN id % 3 = 0 THEN 10 ELSE 14000000 END) AS plan FROM generate_series(1, 9) id";
    int64_t peak_kib = assert_ok(fixture_run(fixture), "added=9")->peak_kib;
    check(spillway_is_sanitized() || peak_kib < 64 * 1024, "it took %lld KiB", (long long)peak_kib);
}

Test(limits, row_size_is_limited)
{
    for (enum database_kind source = DATABASE_SQLITE; source <= DATABASE_POSTGRES; source++) {
        struct sync_fixture *fixture = fixture_new(source, source, 0);
        const char *zeros = source == DATABASE_SQLITE ? "hex(zeroblob(n / 2))" : "repeat('0', n)";
        fixture->query = format_text("SELECT 1 AS id, %s AS plan FROM (SELECT id AS n FROM t) v", zeros);
        fixture_add_rows(fixture, 16000000, 16000000);
        assert_text(run_and_get_changes(fixture), "+1");
        assert_int(strlen(receiver_get(fixture->api, "1")), 16000000 + strlen("{\"id\":1,\"plan\":\"\"}"));
        db_exec(fixture->db, "UPDATE t SET id = 17000000");
        assert_summary(assert_exit(fixture_run(fixture), 3), "rejected=1 requests=0");
        assert_contains(assert_exit(spillway("rejects", "model.yaml"), 0)->out, "limits.row");
        /* libpq receives a row in full, so only SQLite can refuse a far larger one without the memory for it. */
        db_exec(fixture->db, "UPDATE t SET id = 100000000");
        if (source == DATABASE_SQLITE)
            assert_refused(fixture, "limits.row");
    }
}

static void stream_100_mib(const struct request *request, struct response *response, void *context)
{
    (void)request, (void)context;
    struct span mebibyte = span_from_string(repeat_text(" ", 1 << 20));
    for (int i = 0; i < 100 && response_stream(response, mebibyte);)
        i++;
}

Test(limits, response_size_is_limited_only_if_it_is_parsed)
{
    struct sync_fixture *fixture = fixture_new(DATABASE_SQLITE, DATABASE_SQLITE, 1);
    receiver_set_handler(fixture->api, stream_100_mib, NULL);
    fixture->destination_options = "results: {items: rows, ok: ok}";
    assert_error(fixture_run(fixture), 2, "16");
    fixture->destination_options = "";
    assert_that(assert_ok(fixture_run(fixture), "added=1")->peak_kib < 64 * 1024 || spillway_is_sanitized());
}
