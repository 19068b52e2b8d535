# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# Documents like the standard table's rows, from MongoDB to HTTP, beside the official Node.js driver with no state.

install_npm_packages mongodb@6
start_services mongodb postgres
start_sink
database=customers_$ROWS
login="mongodb://$TEST_MONGO_USER:$TEST_MONGO_PASSWORD@127.0.0.1:$TEST_MONGO_PORT/$database?authSource=admin"
node bench/customers.mongodb.js "$login" "$ROWS"

cat >"$work/mongodb.yaml" <<END
name: customers
source: {url: '$login', collection: customers}
destination: {url: '$sink_url', format: ndjson, batch: {rows: 1000}, concurrency: 4}
state: {$(format_pg_keys state)}
END
measure 'Node.js, mongodb' --runs 1 --after "assert_sink_row_count $ROWS" node bench/peers/node-mongodb.js "$login" "$sink_url"
measure 'MongoDB to HTTP' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/mongodb.yaml"
report_ratio 'MongoDB to HTTP, speed over Node.js' 'Node.js, mongodb' 'MongoDB to HTTP' at-least 2
report_memory 'MongoDB to HTTP'
