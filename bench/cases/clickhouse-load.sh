# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from PostgreSQL into ClickHouse, beside ClickHouse's own INSERT ... SELECT FROM postgresql().

start_services clickhouse
load_standard_table
run_clickhouse() { curl -sS --fail-with-body --noproxy '*' "$TEST_CLICKHOUSE_URL" -d "$1"; }

recreate_target() {
    run_clickhouse "CREATE OR REPLACE TABLE loaded (id Int64, external_id UUID, email String, full_name String,
        lifetime_value Decimal(12, 2), orders Int32, churn_risk Float64, subscribed Bool, birthday Nullable(Date32),
        updated_at DateTime64(6, 'UTC'), tags Array(String), profile String) ENGINE ReplacingMergeTree ORDER BY id"
}
assert_loaded() { [ "$(run_clickhouse 'SELECT count() FROM loaded')" = "$ROWS" ] || die 'the table lacks rows'; }

reset_state
echo "{name: loaded, source: {$source_keys}, query: TABLE customers, primaryKey: id, state: {$state_keys},
       destination: {url: 'clickhouse://${TEST_CLICKHOUSE_URL#http://}/default?tls=false', table: loaded, write: merge}}" \
    >"$work/model.yaml"
measure 'load into ClickHouse' --before 'reset_state; recreate_target' --after assert_loaded "${run[@]}" "$work/model.yaml"
measure 'INSERT SELECT FROM postgresql()' --before recreate_target --after assert_loaded \
    curl -sS --fail-with-body --noproxy '*' "$TEST_CLICKHOUSE_URL" -d "INSERT INTO loaded SELECT * FROM
        postgresql('127.0.0.1:$TEST_PG_PORT', '$database', 'customers', '$TEST_PG_USER', '$TEST_PG_PASSWORD')"
run_clickhouse 'DROP TABLE loaded'

report_ratio 'load into ClickHouse, speed over postgresql()' 'INSERT SELECT FROM postgresql()' 'load into ClickHouse' \
    at-least 1.5
report_memory 'load into ClickHouse'
