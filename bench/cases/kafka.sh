# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table's rows as JSON messages on librdkafka's mock cluster, beside kcat, which only reads them.

scripts/setup.sh kcat
broker=$(build_program kafka)
load_standard_table
run_sql "$database" -c 'COPY (SELECT row_to_json(c) FROM customers c) TO STDOUT (FORMAT csv, QUOTE E'\''\1'\'', DELIMITER E'\''\2'\'')' \
    >"$work/messages"
start_server "$broker" $((ROWS / 8000 + 1)) "$work/messages"
brokers=$server_url
rm "$work/messages"
start_sink

cat >"$work/kafka.yaml" <<END
name: customers
source: {url: 'kafka://$brokers/customers', format: json}
destination: {url: '$sink_url', format: ndjson, batch: {rows: 1000}}
state: {$(format_pg_keys state)}
END
# shellcheck disable=SC2016 # the inner shell expands it
measure kcat sh -c 'exec kcat -C -q -e -b "$0" -t customers -X check.crcs=true >/dev/null' "$brokers"
measure 'Kafka to HTTP' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/kafka.yaml"

report_target 'Kafka into the spool, time over kcat' "$(jq '.phases.start + .phases.extract' "$work/out") / ${seconds[kcat]}" x at-most 1.5
report_ratio 'Kafka to HTTP, time over kcat' 'Kafka to HTTP' kcat at-most 1.5
report_memory 'Kafka to HTTP'
