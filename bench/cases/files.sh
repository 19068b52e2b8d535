# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from PostgreSQL to a CSV file, beside psql.

load_standard_table
cat >"$work/csv.yaml" <<END
name: customers
source: {$source_keys}
query: SELECT * FROM customers
destination: {url: 'file://$work/customers.csv'}
END
assert_file_complete() {
    [ "$(wc -l <"$work/customers.csv")" = $((ROWS + 1)) ] || die 'the file lacks rows'
    rm "$work/customers.csv"
}

measure 'psql to CSV' --after assert_file_complete \
    psql -Xq "$database_url" -c "\\copy (SELECT * FROM customers) TO '$work/customers.csv' CSV HEADER"
measure 'CSV export' --after assert_file_complete "${run[@]}" "$work/csv.yaml"

report_ratio 'CSV export, time over psql \copy' 'CSV export' 'psql to CSV' at-most 1.2
report_memory 'CSV export'
