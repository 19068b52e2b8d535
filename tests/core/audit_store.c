/* The audit table, through the state driver's own calls. */
#include "drivers/state/audit.h"
#include "tests/support/sync_fixture.h"

#define DAY_MS (DAY_SECONDS * 1000LL)

static int64_t choose_first_generation(const struct ledger_rows *rows, const void *context)
{
    (void)rows;
    (void)context;
    return 1;
}

static void assert_no_error(const struct error *err)
{
    check(!err, "%s", err->message);
}

static struct test_db *new_database(enum database_kind kind)
{
    return kind == DATABASE_SQLITE ? db_sqlite("state.db") : db_postgres();
}

static struct state *acquire_state(const struct test_db *db, const char *model)
{
    struct state_settings *settings = mem_new(sizeof(*settings));
    *settings = (struct state_settings){.connection = {.url = db->url, .password = require_env("TEST_PG_PASSWORD")},
                                        .tenant = "default",
                                        .model = model,
                                        .directory = get_test_directory(),
                                        .lease_ms = WAIT_LIMIT_MS,
                                        .timeout_ms = WAIT_LIMIT_MS};
    struct state *state = NULL;
    assert_no_error(state_open(settings, true, &state));
    assert_no_error(
        state_acquire(state, &(struct lease_request){.shards = 1, .choose_generation = choose_first_generation}));
    return state;
}

static struct error *append_records(struct state *state, struct span key, int64_t time_ms, int record_count)
{
    struct buf batch = {0};
    for (int i = 0; i < record_count; i++)
        audit_pack_record(&batch, &(struct audit_record){key, "add", "acked", 0, time_ms, {0}});
    return state_append_audit(state, buf_get_span(&batch));
}

static const char *read_records(struct state *state, struct span key, int64_t limit)
{
    struct buf batch = {0}, text = {0};
    assert_no_error(state_read_audit(state, key, limit, &batch));
    struct audit_record record;
    for (struct unpack in = unpack_from_span(buf_get_span(&batch)); audit_unpack_record(&in, &record);)
        buf_printf(&text, "%s %s %d %lld %s;", record.op, record.outcome, record.status, (long long)record.time_ms,
                   copy_to_test_pool(record.payload));
    return move_to_test_pool(&text);
}

static void test_reads_one_key_of_one_model_newest_first(enum database_kind kind)
{
    struct test_db *db = new_database(kind);
    struct state *state = acquire_state(db, "contacts");
    const struct span key = span_from_string("42");
    struct buf batch = {0};
    audit_pack_record(&batch, &(struct audit_record){key, "add", "rejected", 422, 1735725600123, {"{\"a\":1}", 7}});
    audit_pack_record(&batch, &(struct audit_record){key, "remove", "acked", 0, 1735725600999, {0}});
    assert_no_error(state_append_audit(state, buf_get_span(&batch)));
    assert_no_error(append_records(state, span_from_string("420"), 1, 1));
    assert_no_error(append_records(acquire_state(db, "accounts"), key, 1, 1));

    assert_text(read_records(state, key, 9), "remove acked 0 1735725600999 ;add rejected 422 1735725600123 {\"a\":1};");
    assert_text(read_records(state, key, 1), "remove acked 0 1735725600999 ;");
    assert_text(db_query(db, "SELECT tenant, model, key, op, outcome, status, record FROM spillway_deliveries "
                             "WHERE time > '2024-12-31' ORDER BY time"),
                "default|contacts|42|add|rejected|422|{\"a\":1}\ndefault|contacts|42|remove|acked|NULL|NULL");
}
TEST_WITH_EACH_DATABASE(audit_store, reads_one_key_of_one_model_newest_first)

static void test_stores_long_empty_and_binary_keys(enum database_kind kind)
{
    struct state *state = acquire_state(new_database(kind), "contacts");
    struct rng rng = rng_new(1);
    char long_key[8192];
    for (size_t i = 0; i < sizeof(long_key); i++)
        long_key[i] = (char)('!' + rng_below(&rng, 90));
    const struct span keys[] = {{long_key, 8192}, {long_key, 8191}, {"", 0}, {"a\0b", 3}, {"a\xff", 2}, {"a", 1}};
    for (size_t i = 0; i < COUNT(keys); i++)
        assert_no_error(append_records(state, keys[i], (int64_t)i, 1));
    for (size_t i = 0; i < COUNT(keys); i++)
        assert_text(read_records(state, keys[i], 9), format_text("add acked 0 %zu ;", i));
}
TEST_WITH_EACH_DATABASE(audit_store, stores_long_empty_and_binary_keys)

static void test_prunes_only_expired_records_of_its_model(enum database_kind kind)
{
    struct test_db *db = new_database(kind);
    struct state *state = acquire_state(db, "contacts");
    int64_t now_ms = clock_get_wall_ms();
    assert_no_error(append_records(state, span_from_string("expired"), now_ms - 31 * DAY_MS, 25000));
    assert_no_error(append_records(state, span_from_string("recent"), now_ms - 29 * DAY_MS, 1));
    assert_no_error(append_records(acquire_state(db, "accounts"), span_from_string("other"), now_ms - 31 * DAY_MS, 1));
    assert_no_error(state_prune_audit(state, INT64_MAX));
    assert_int(db_int(db, "SELECT count(*) FROM spillway_deliveries"), 25002);
    assert_no_error(state_prune_audit(state, 30 * DAY_MS));
    assert_text(db_query(db, "SELECT key FROM spillway_deliveries ORDER BY key"), "other\nrecent");
}
TEST_WITH_EACH_DATABASE(audit_store, prunes_only_expired_records_of_its_model)

static void test_writes_nothing_after_a_takeover(enum database_kind kind)
{
    struct test_db *db = new_database(kind);
    struct state *state = acquire_state(db, "contacts");
    assert_no_error(append_records(state, span_from_string("1"), 1, 1));
    db_exec(db, "UPDATE spillway_ledgers SET fence = fence + 1");
    assert_int(append_records(state, span_from_string("2"), 1, 1)->code, ERROR_LEASE_LOST);
    assert_int(state_prune_audit(state, 1)->code, ERROR_LEASE_LOST);
    assert_text(db_query(db, "SELECT key FROM spillway_deliveries"), "1");
}
TEST_WITH_EACH_DATABASE(audit_store, writes_nothing_after_a_takeover)
