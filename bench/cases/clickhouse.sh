# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from a real ClickHouse, which shares the machine's cores with the run.

start_services clickhouse
start_sink
curl -sS --fail-with-body "$TEST_CLICKHOUSE_URL/?param_rows=$ROWS" --data-binary @bench/customers.clickhouse.sql

measure 'bare RowBinary' curl -sSf -o /dev/null "$TEST_CLICKHOUSE_URL" -d 'SELECT * FROM customers FORMAT RowBinary'

reset_state
source_keys="url: 'clickhouse://${TEST_CLICKHOUSE_URL#http://}/default?tls=false'"
write_standard_model "$work/model.yaml"
measure 'first run' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/model.yaml"
measure 'full scan, nothing changed' --after "assert_summary unchanged $ROWS" "${run[@]}" "$work/model.yaml"

report_target 'ClickHouse, rows decoded and compared a second' "$ROWS / ${seconds[full scan, nothing changed]}" '' \
    at-least 500000
report_memory 'first run'
