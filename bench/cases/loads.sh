# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from PostgreSQL into MySQL and SQLite, beside what each takes with its rows at hand.

scripts/setup.sh sqlite3 mariadb-client
start_services mysql
load_standard_table
reset_state
mysql_login=(--no-defaults --skip-ssl --default-character-set=utf8mb4 -h 127.0.0.1
    -P "$TEST_MYSQL_PORT" -u "$TEST_MYSQL_USER" "-p$TEST_MYSQL_PASSWORD")
mysql=(mariadb "${mysql_login[@]}" -N)
assert_row_count() { [ "$("$@" 'SELECT count(*) FROM customers')" = "$ROWS" ] || die 'the table lacks rows'; }

# measure_load NAME URL CLIENT...
measure_load() {
    echo "{name: customers, source: {$source_keys}, query: TABLE customers, primaryKey: id, state: {$state_keys},
           destination: {url: '$2', table: customers, write: merge}}" >"$work/model.yaml"
    measure "$1" --runs 1 --before reset_state "${run[@]}" "$work/model.yaml"
    assert_row_count "${@:3}"
    report_memory "$1"
}

measure_load 'load into SQLite' "sqlite:$work/shop.db" sqlite3 "$work/shop.db"
sqlite3 "$work/shop.db" '.mode csv' ".once $work/rows.csv" 'SELECT * FROM customers'
sqlite3 "$work/shop.db" '.schema customers' | sqlite3 "$work/copy.db"
measure 'sqlite3 .import' --runs 1 --after "assert_row_count sqlite3 '$work/copy.db'" \
    sqlite3 "$work/copy.db" ".import --csv $work/rows.csv customers"

"${mysql[@]}" -e 'DROP DATABASE IF EXISTS loads; CREATE DATABASE loads'
measure_load 'load into MySQL' "$TEST_MYSQL_URL/loads?tls=false" "${mysql[@]}" loads -e
mariadb-dump "${mysql_login[@]}" --skip-lock-tables loads customers >"$work/dump.sql"
"${mysql[@]}" -e 'DROP DATABASE loads; CREATE DATABASE loads'
measure 'restoring a dump' --runs 1 "${mysql[@]}" loads -e "source $work/dump.sql"
"${mysql[@]}" -e 'DROP DATABASE loads'

# measure_child_tables NAME ROW_COUNT: each row has two or three child rows.
measure_child_tables() {
    echo "{name: children, source: {$source_keys}, primaryKey: id, state: {$state_keys},
           query: 'SELECT id, email, ARRAY[id, orders] || CASE WHEN subscribed THEN ARRAY[id] END AS items
                   FROM customers WHERE id <= $2',
           destination: {url: 'sqlite:$work/children.db', table: customers, write: merge, childTables: items}}" \
        >"$work/children.yaml"
    measure "$1" --runs 1 --before "reset_state; rm -f '$work/children.db'" --after "assert_summary added $2" \
        "${run[@]}" "$work/children.yaml"
}
measure_child_tables 'child tables into SQLite, a tenth of the rows' $((ROWS / 10))
measure_child_tables 'child tables into SQLite' "$ROWS"
report_memory 'child tables into SQLite'

report_ratio 'child tables into SQLite, time for ten times the rows' 'child tables into SQLite' \
    'child tables into SQLite, a tenth of the rows' at-most 12
report_ratio 'load into MySQL, time over restoring a dump' 'load into MySQL' 'restoring a dump' at-most 1.2
report_ratio 'load into SQLite, time over .import' 'load into SQLite' 'sqlite3 .import' at-most 1.5
