# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from a CSV file to HTTP with the ledger on, beside the ClickHouse engine.

install_npm_packages chdb@3
load_standard_table
start_sink
psql -Xq "$database_url" -c "\\copy (SELECT * FROM customers) TO '$work/customers.csv' CSV HEADER"
cat >"$work/csv.yaml" <<END
name: customers
source: {url: 'file://$work/customers.csv'}
primaryKey: id
destination: {url: '$sink_url', format: ndjson, batch: {rows: 1000}, concurrency: 4}
state: {$(format_pg_keys state)}
END

measure 'ClickHouse engine, CSV to HTTP' --after "assert_sink_row_count $ROWS" \
    node bench/peers/clickhouse-csv.js "$work/customers.csv" "$sink_url"
measure 'CSV to HTTP' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/csv.yaml"

report_ratio 'CSV to HTTP, speed over the ClickHouse engine' 'ClickHouse engine, CSV to HTTP' 'CSV to HTTP' at-least 2
report_memory 'CSV to HTTP'
