# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# Ten times the standard rows: memory must stay flat, and time grow in line with rows.

load_standard_table
start_sink
reset_state

# Ten shifted copies of the standard table read at its speed, and need no loading.
for copies in 1 10; do
    rows=$((copies * ROWS))
    query=$(seq 0 $((copies - 1)) | sed "s/.*/SELECT id + &::bigint * $ROWS AS id, external_id, email, full_name, \
lifetime_value, orders, churn_risk, subscribed, birthday, updated_at, tags, profile FROM customers/; 1!s/^/UNION ALL /")
    write_standard_model "$work/model.yaml"
    sed -i "s/^query: .*/query: ${query//$'\n'/ }/" "$work/model.yaml"
    measure "first run, ${copies}x" --runs 1 --before reset_state --after "assert_sink_row_count $rows" "${run[@]}" "$work/model.yaml"
    measure "nothing changed, ${copies}x" --runs 1 --after "assert_summary unchanged $rows" "${run[@]}" "$work/model.yaml"
done

for scenario in 'first run' 'nothing changed'; do
    report_ratio "$scenario, time for ten times the rows" "$scenario, 10x" "$scenario, 1x" at-most 11
    report_memory "$scenario, 10x"
done

measure 'status, 10x' --after "assert_summary rows $rows" "$SPILLWAY" status --json "$work/model.yaml"
report_target 'status of that ledger' "1000 * ${seconds[status, 10x]}" ' ms' at-most 100
