# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The time that `audit` adds to a first run, beside a bare COPY of the same rows into spillway_deliveries.

load_standard_table
start_sink
write_standard_model "$work/plain.yaml"
write_standard_model "$work/audited.yaml" 'audit: {keep: 30d}'

measure 'first run without audit' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/plain.yaml"
measure 'first run with audit' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/audited.yaml"
[ "$(run_sql state -c 'SELECT count(*) FROM spillway_deliveries')" = "$ROWS" ] || die "expected $ROWS audit rows"

run_sql state -o "$work/deliveries" -c 'COPY spillway_deliveries TO STDOUT (FORMAT binary)'
measure 'bare COPY of the audit rows' --before "run_sql state -c 'TRUNCATE spillway_deliveries'" \
    psql -Xq "$TEST_PG_URL/state" -c "\\copy spillway_deliveries FROM '$work/deliveries' (FORMAT binary)"

report_target 'time added by audit, over bare COPY' \
    "(${seconds[first run with audit]} - ${seconds[first run without audit]}) / ${seconds[bare COPY of the audit rows]}" x at-most 1.2
report_memory 'first run with audit'
