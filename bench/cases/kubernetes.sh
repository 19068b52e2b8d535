# shellcheck shell=bash disable=SC2154
# Start-up time, the speed of the static binary, and the speedup from shards.
static=("${run[@]}")
is_comparing_builds || { make static >&2 && static[0]=build/static/spillway; }
start_sink

load_standard_table 1000
reset_state
write_standard_model "$work/small.yaml"
"${static[@]}" "$work/small.yaml" >/dev/null 2>&1
assert_sink_row_count 1000
measure 'static, 1,000 unchanged rows' --runs 20 --after 'assert_summary unchanged 1000' "${static[@]}" "$work/small.yaml"
report_target 'start-up to exit, unchanged small model' "${seconds['static, 1,000 unchanged rows']} * 1000" ' ms' at-most 50

load_standard_table
write_standard_model "$work/standard.yaml"
measure 'dynamic binary' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/standard.yaml"
measure 'static binary' --before reset_state --after "assert_sink_row_count $ROWS" "${static[@]}" "$work/standard.yaml"
report_ratio 'static time / dynamic time' 'static binary' 'dynamic binary' at-most 1.05

# 800 requests, 4 in flight for each process.
start_sink 100
load_standard_table 40000
write_standard_model "$work/slow.yaml"
sed -i 's/rows: 1000/rows: 50/' "$work/slow.yaml"
printf '%s\n' 0/4 1/4 2/4 3/4 >"$work/shards"
slow=(--runs 1 --before reset_state --after 'assert_sink_row_count 40000')
measure '1 shard, 100 ms a request' "${slow[@]}" "${static[@]}" "$work/slow.yaml"
measure '4 shards, 100 ms a request' "${slow[@]}" xargs -a "$work/shards" -P 4 -n 1 "${static[@]}" "$work/slow.yaml" --shard
report_ratio '4 shards against 1' '1 shard, 100 ms a request' '4 shards, 100 ms a request' at-least 3.5
