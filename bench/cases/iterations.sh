# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# Memory, descriptors and state over ITERATIONS (100,000) iterations of one session, with a change every tenth of a second.

! is_comparing_builds || return 0 # it measures the library, not the binary

scripts/setup.sh sqlite3
start_sink
sqlite3 "$work/source.db" "PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT value AS id, 0 AS version FROM generate_series(1, 10)" >/dev/null
echo "{name: t, source: {url: 'sqlite:source.db'}, query: 'SELECT * FROM t', primaryKey: id, mode: mirror,
       destination: {url: '$sink_url', format: ndjson, delete: {}}, state: {url: 'sqlite:state.db', history: 1s}}" >"$work/model.yaml"
program=$(build_program iterations)
"${run[@]}" "$work/model.yaml" >/dev/null 2>&1
initial_bytes=$(wc -c <"$work/state.db")
while sleep 0.1; do sqlite3 -cmd '.timeout 1000' "$work/source.db" 'UPDATE t SET version = version + 1 WHERE id = 1'; done &
usage=$("$program" "$work/model.yaml" "${ITERATIONS:-100000}" "$work")
read -r early_kib early_descriptors last_kib last_descriptors <<<"$usage"
report_target 'memory growth after the first tenth' "$last_kib - $early_kib" ' KiB' at-most 1024
report_target 'descriptor growth after the first tenth' "$last_descriptors - $early_descriptors" '' at-most 0
report_target 'growth of the state' "($(wc -c <"$work/state.db") - $initial_bytes) / 1024" ' KiB' at-most 64
