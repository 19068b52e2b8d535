# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from MySQL 8.4 to HTTP, beside the bare client and Node.js. None of them uses TLS.

install_npm_packages mysql2@3
start_services mysql
start_sink
query='SELECT * FROM customers'
assert_all_arrived="assert_sink_row_count $ROWS"
client=(mariadb --no-defaults --skip-ssl --default-character-set=utf8mb4 -h 127.0.0.1 -P "$TEST_MYSQL_PORT"
    -u "$TEST_MYSQL_USER" "-p$TEST_MYSQL_PASSWORD")
echo "Loading $ROWS rows" >&2
"${client[@]}" --socket "$TEST_MYSQL_SOCKET" --protocol socket -h localhost \
    -e "DROP DATABASE IF EXISTS bench; CREATE DATABASE bench; USE bench; SET @rows = $ROWS; $(<bench/customers.mysql.sql)"

measure 'bare client' sh -c 'exec "$@" >/dev/null' - "${client[@]}" --quick --raw -e "$query" bench
measure 'Node.js' --runs 1 --after "$assert_all_arrived" node bench/peers/node-mysql.js "$TEST_MYSQL_URL/bench" "$query" "$sink_url"

reset_state
source_keys="url: '$TEST_MYSQL_URL/bench?tls=false'"
write_standard_model "$work/model.yaml"
measure 'first run' --before reset_state --after "$assert_all_arrived" "${run[@]}" "$work/model.yaml"
measure 'full scan, nothing changed' --after "assert_summary unchanged $ROWS" "${run[@]}" "$work/model.yaml"

report_ratio 'MySQL first run, speed over Node.js' Node.js 'first run' at-least 2
report_ratio 'MySQL first run, time over the bare client' 'first run' 'bare client' at-most 1.3
report_ratio 'MySQL full scan, time over the bare client' 'full scan, nothing changed' 'bare client' at-most 1.3
report_memory 'first run'
