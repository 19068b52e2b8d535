# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from PostgreSQL to PostgreSQL, with the ledger in PostgreSQL, beside a pipe of two COPYs.

load_standard_table
reset_state
# Edits go to a copy, so that other cases find the table as it was loaded.
run_sql postgres -c 'DROP DATABASE IF EXISTS edited' -c "CREATE DATABASE edited TEMPLATE $database STRATEGY file_copy"
cat >"$work/merge.yaml" <<END
name: customers
source: {$(format_pg_keys edited)}
query: SELECT * FROM customers
primaryKey: id
destination: {$(format_pg_keys target), table: customers, write: merge}
state: {$state_keys}
END

reset_target() {
    recreate_database target
    run_sql target -c 'CREATE TABLE customers (id bigint PRIMARY KEY, external_id uuid, email text, full_name text,
        lifetime_value numeric(12, 2), orders int, churn_risk float8, subscribed boolean, birthday date,
        updated_at timestamptz, tags text[], profile jsonb)' -c CHECKPOINT
}
get_totals() { run_sql "$1" -c 'SELECT count(*), sum(orders), sum(lifetime_value), max(updated_at) FROM customers'; }
assert_same_rows() { [ "$(get_totals edited)" = "$(get_totals target)" ] || die 'the target differs from the source'; }

# shellcheck disable=SC2016
pipe='psql -Xq "$1/edited" -c "COPY customers TO STDOUT" | psql -Xq "$1/target" -c "COPY customers FROM STDIN"'
measure 'COPY | COPY' --runs 2 --before reset_target --after assert_same_rows bash -c "$pipe" - "$TEST_PG_URL"
measure 'first load' --runs 2 --before 'reset_state; reset_target' --after assert_same_rows "${run[@]}" "$work/merge.yaml"

edit_rows() { run_sql edited -c 'UPDATE customers SET orders = orders + 1 WHERE id % 100 = 0' -c 'VACUUM customers' -c CHECKPOINT; }
measure 'merge of 1%' --before edit_rows --after "assert_summary changed $((ROWS / 100)); assert_same_rows" "${run[@]}" "$work/merge.yaml"
measure 'bare binary COPY' psql -Xq "$TEST_PG_URL/edited" -o /dev/null -c 'COPY (SELECT * FROM customers) TO STDOUT (FORMAT binary)'
run_sql postgres -c 'DROP DATABASE edited' -c 'DROP DATABASE target'

report_ratio 'first load, time over COPY | COPY' 'first load' 'COPY | COPY' at-most 1.5
report_ratio 'merge of 1% changed rows, time over bare COPY' 'merge of 1%' 'bare binary COPY' at-most 1.5
report_memory 'first load'
report_memory 'merge of 1%'
