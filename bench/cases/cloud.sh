# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table from local doubles of BigQuery and Snowflake, which share the machine's cores with the run.

start_services certs
double=$(build_program warehouse)
start_sink

for name in BigQuery Snowflake; do
    start_server "$double" "${name,,}" "$ROWS" "$work/key"
    server_id=$!
    source_keys=$server_url
    reset_state
    write_standard_model "$work/model.yaml"
    # The double compresses each partition when it is first asked for.
    "${run[@]}" "$work/model.yaml" --adopt >/dev/null 2>&1 || die "$name: the warm-up failed"

    measure "$name, full scan, nothing changed" --after "assert_summary unchanged $ROWS" "${run[@]}" "$work/model.yaml"
    measure "$name, first run" --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/model.yaml"
    report_target "$name, rows decoded and compared a second" "$ROWS / ${seconds[$name, full scan, nothing changed]}" '' \
        at-least 500000
    report_memory "$name, first run"
    kill "$server_id"
done
