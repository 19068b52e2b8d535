# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# Directories of models, and single rows in a large ledger.

start_sink
reset_state

# 500 models, and a dbt manifest of 50 MB with 5,000 nodes.
mkdir -p "$work/dbt/target"
jq -nc '{metadata: {project_name: "shop"}, sources: {}, nodes: ([range(5000) | {key: "model.shop.m\(.)", value: {
    resource_type: "model", package_name: "shop", name: "m\(.)", relation_name: "marts.m\(.)", raw_code: ("x" * 4000),
    columns: [range(75) | {name: "column_\(.)", description: "What this column holds", meta: {}, tags: []}]}}] |
    from_entries)}' >"$work/dbt/target/manifest.json"
echo "{dbt: {manifest: target/manifest.json}, connections: {db: {$state_keys}, api: {url: '$sink_url'}},
       defaults: {source: db, destination: api, primaryKey: id}}" >"$work/dbt/spillway.yaml"
for ((index = 0; index < 500; index++)); do
    echo "query: {file: m$index.sql}" >"$work/dbt/m$index.yaml"
    echo "SELECT * FROM {{ ref('m$((index * 10))') }}" >"$work/dbt/m$index.sql"
done
measure 'validate 500 models' "$SPILLWAY" validate "$work/dbt"
report_target 'validate 500 models with a 50 MB manifest' "${seconds['validate 500 models']}" ' s' at-most 1

mkdir "$work/small"
echo "{connections: {db: {$state_keys}, api: {url: '$sink_url', format: ndjson}},
       defaults: {source: db, state: db, destination: api, primaryKey: id}}" >"$work/small/spillway.yaml"
for ((index = 0; index < 100; index++)); do
    echo "query: SELECT generate_series(1, 100) AS id" >"$work/small/m$index.yaml"
done
"${run[@]}" "$work/small" --jobs 4 >/dev/null 2>&1
assert_sink_row_count 10000
# shellcheck disable=SC2016 # the inner shell expands it
measure '100 commands' sh -c 'for model in "$0"/m*.yaml; do "$@" "$model" || exit; done' "$work/small" "${run[@]}"
measure 'run --jobs 4' --after 'assert_sink_row_count 0' "${run[@]}" "$work/small" --jobs 4
report_ratio '100 unchanged models, against 100 commands' 'run --jobs 4' '100 commands' at-most 0.5

ledger_rows=$((ROWS * 10))
run_sql state -c "CREATE TABLE large AS SELECT id, id % 7 AS v FROM generate_series(1, $ledger_rows) id" \
    -c 'ALTER TABLE large ADD PRIMARY KEY (id)' -c 'ANALYZE large'
echo "{source: {$state_keys}, state: {$state_keys}, query: TABLE large, primaryKey: id,
       destination: {url: '$sink_url', format: ndjson}}" >"$work/large.yaml"
"${run[@]}" "$work/large.yaml" --adopt >/dev/null 2>&1
measure 'inspect' --after 'assert_summary outcome acked' "$SPILLWAY" inspect --json --spool "$work" "$work/large.yaml" --key 42
measure 'run --key' --after 'assert_sink_row_count 1' "${run[@]}" "$work/large.yaml" --key 42
for name in inspect 'run --key'; do
    report_target "$name on a ledger of $ledger_rows rows" "${seconds[$name]} * 1000" ' ms' at-most 100
done
