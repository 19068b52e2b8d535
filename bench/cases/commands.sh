# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# SQLite as both source and state, and the commands other than run.

scripts/setup.sh sqlite3
load_standard_table
start_sink
echo "{name: copy, source: {$source_keys}, query: TABLE customers, primaryKey: id,
       destination: {url: 'sqlite:shop.db', table: customers, write: append}}" >"$work/copy.yaml"
"${run[@]}" "$work/copy.yaml" >/dev/null 2>&1
echo "{name: customers, source: {url: 'sqlite:shop.db'}, query: SELECT * FROM customers, primaryKey: id,
       destination: {url: '$sink_url', format: ndjson, batch: {rows: 1000}}}" >"$work/model.yaml"

# shellcheck disable=SC2016 # the inner shell expands it
measure 'sqlite3, to nowhere' sh -c 'exec sqlite3 "$0" "SELECT * FROM customers" >/dev/null' "$work/shop.db"
measure 'SQLite to HTTP' --before "rm -r '$work/.spillway'" --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/model.yaml"
report_memory 'SQLite to HTTP'
for command in plan preview validate status history rejects; do
    measure "$command" "$SPILLWAY" "$command" --json --spool "$work" "$work/model.yaml"
done
