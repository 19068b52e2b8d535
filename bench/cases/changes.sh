# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# Change capture on customers joined to an aggregate of their orders. LARGE_FACTOR (10) scales the second table.

start_services postgres-logical
start_sink
shop_slots="FROM pg_replication_slots WHERE database = 'shop'"

# load_shop CUSTOMER_COUNT
load_shop() {
    run_sql postgres -c "SELECT pg_drop_replication_slot(slot_name) $shop_slots" >/dev/null
    recreate_database shop
    recreate_database state
    run_sql shop -c "CREATE TABLE customers AS SELECT n::bigint AS id, md5(n::text) || '@example.com' AS email,
            0::float8 AS updated_ms FROM generate_series(1, $1) n;
        CREATE TABLE orders AS SELECT n::bigint AS id, (n + 1)::bigint / 2 AS customer_id, n % 100 AS amount
            FROM generate_series(1, 2 * $1) n;
        ALTER TABLE customers ADD PRIMARY KEY (id); CREATE INDEX ON orders (customer_id);
        ALTER TABLE orders REPLICA IDENTITY FULL; CREATE PUBLICATION spillway FOR TABLE customers, orders" \
        -c 'VACUUM ANALYZE' -c CHECKPOINT
}

# write_model URL QUERY TABLES
write_model() {
    echo "{name: shop, source: {$(format_pg_keys shop)}, query: '$2', primaryKey: id, changes: {tables: {$3}},
           destination: {url: '$1', format: ndjson, batch: {rows: 1000}}, state: {$(format_pg_keys state)}}" >"$work/model.yaml"
}

# adopt_model URL QUERY TABLES. The checkpoint and the further runs let the slot release the WAL of the ledger's pages.
adopt_model() {
    write_model "$@"
    "${run[@]}" "$work/model.yaml" --adopt >/dev/null 2>"$work/err" || die "$(<"$work/err")"
    release_wal
}

release_wal() {
    for _ in 1 2; do
        run_sql shop -c CHECKPOINT
        "${run[@]}" "$work/model.yaml" >/dev/null 2>&1
    done
}

joined='SELECT c.id, email, updated_ms, count(o.id) AS orders, sum(amount) AS revenue
    FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id'
joined_tables='customers: id, orders: customer_id'

# measure_changed_keys NAME CUSTOMER_COUNT
measure_changed_keys() {
    load_shop "$2"
    adopt_model "$sink_url" "$joined" "$joined_tables"
    local update="UPDATE orders SET amount = amount + 1 WHERE customer_id IN (SELECT n * ($2 / 1000) FROM generate_series(1, 1000) n)"
    measure "$1" --before "run_sql shop -c '$update'; run_sql shop -c CHECKPOINT" \
        --after 'assert_summary wholeRead false; assert_sink_row_count 1000' "${run[@]}" "$work/model.yaml"
}

measure_changed_keys '1,000 changed keys, larger table' $((${LARGE_FACTOR:-10} * ROWS))
measure_changed_keys '1,000 changed keys' "$ROWS"
measure 'full scan, nothing changed' --after "assert_summary unchanged $ROWS" "${run[@]}" "$work/model.yaml" --reconcile
report_target '1,000 changed keys, of a full scan' \
    "100 * ${seconds[1,000 changed keys]} / ${seconds[full scan, nothing changed]}" % at-most 10
report_ratio '1,000 changed keys, larger table over smaller' '1,000 changed keys, larger table' '1,000 changed keys' at-most 1.5

get_cpu_ticks() { awk '{print $14 + $15}' "/proc/$1/stat"; }

start_server node bench/latency-sink.js
adopt_model "$server_url" "$joined" "$joined_tables"
"${run[@]}" "$work/model.yaml" --every 100ms >/dev/null 2>"$work/err" &
sync_pid=$!
sleep 2
start_ticks=$(get_cpu_ticks $sync_pid)
sleep 10
report_target 'CPU time of an idle iteration' "($(get_cpu_ticks $sync_pid) - $start_ticks) * 1000 / $(getconf CLK_TCK) / 100" \
    ' ms' at-most 5
printf '%s\n' "\\set id random(1, $ROWS)" \
    'UPDATE customers SET updated_ms = extract(epoch FROM clock_timestamp()) * 1000 WHERE id = :id' >"$work/update.sql"
pgbench --no-vacuum --protocol prepared --client 4 --rate 1000 --time 20 --file "$work/update.sql" "$TEST_PG_URL/shop" >"$work/pgbench"
sleep 1
report_target 'commits a second' "$(awk '/^tps/ {print $3}' "$work/pgbench")" '' at-least 950
report_target 'commit to request, 95th percentile' "$(curl -sSf "$server_url")" ' ms' at-most 250
report_target 'peak memory: --every 100ms' "$(awk '/^VmHWM/ {print $2}' /proc/$sync_pid/status) / 1024" ' MiB' at-most 64
kill $sync_pid
wait $sync_pid || true

scripts/setup.sh "postgresql-$(($(run_sql shop -c 'SHOW server_version_num') / 10000))-wal2json"
adopt_model "$sink_url" 'TABLE customers' 'customers: id'
run_sql shop -c "SELECT pg_create_logical_replication_slot('peer', 'wal2json')" >/dev/null
end_lsn=$(run_sql shop -c 'UPDATE customers SET updated_ms = 1' -c 'SELECT pg_current_wal_lsn()' -c VACUUM)
measure 'pg_recvlogical with wal2json' --runs 1 pg_recvlogical --dbname "$TEST_PG_URL/shop" --slot peer --start \
    --endpos "$end_lsn" --option format-version=2 --fsync-interval 0 --file /dev/null
measure 'backlog of updates' --runs 1 --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/model.yaml"
report_ratio 'backlog of updates, speed over wal2json' 'pg_recvlogical with wal2json' 'backlog of updates' at-least 4
report_memory 'backlog of updates'
run_sql postgres -c "SELECT pg_drop_replication_slot(slot_name) $shop_slots" -c 'DROP DATABASE shop' >/dev/null
