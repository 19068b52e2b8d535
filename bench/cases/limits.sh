# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# Input far past each limit of docs/guarantees.md is refused within a second, and the largest rows that pass fit in memory.

load_standard_table
start_sink
reset_state

repeat_character() { head -c "$2" /dev/zero | tr '\0' "$1"; }

# write_model QUERY [DESTINATION-KEYS]
write_model() {
    echo "{name: limits, source: {$source_keys}, query: \"$1\", primaryKey: id, state: {$state_keys},
           destination: {url: '$sink_url', format: ndjson, ${2-}}}" >"$work/model.yaml"
}

# measure_refusal NAME EXPECTED_MESSAGE
measure_refusal() {
    # shellcheck disable=SC2016 # the inner shell expands it
    measure "$1" --after "grep -q '$2' '$work/out'" sh -c '"$@"; [ $? = 2 ]' - "${run[@]}" "$work/model.yaml"
    report_target "refusal of $1" "${seconds[$1]}" ' s' at-most 1
    report_memory "$1"
}

repeat_character '#' 100000000 >"$work/model.yaml"
measure_refusal 'a model of 100 MB' '1 MiB'

write_model 'SELECT 1 AS id' "record: $(repeat_character '[' 500000)"
measure_refusal 'nesting 500,000 deep' 64

aliases='&a0 x'
for level in {1..11}; do aliases+=", &a$level [$(repeat_character x 10 | sed "s/x/*a$((level - 1)),/g")]"; done
write_model 'SELECT 1 AS id' "record: [$aliases]"
measure_refusal 'aliases for 10^11 values' alias

write_model "SELECT repeat('x', 1000000) AS id"
measure_refusal 'a key of 1 MB' 8192

write_model "SELECT 1 AS id, repeat('x', 100000000) AS text"
# shellcheck disable=SC2016
measure 'a row of 100 MB' --before reset_state sh -c '"$@"; [ $? -ge 2 ]' - "${run[@]}" "$work/model.yaml"
report_target 'rejection of a row of 100 MB' "${seconds[a row of 100 MB]}" ' s' at-most 1
report_memory 'a row of 100 MB'

write_model "SELECT id, repeat(md5(id::text), id * 32000) AS text FROM generate_series(1, 16) id"
measure 'rows of up to 16 MB' --before reset_state --after 'assert_sink_row_count 16' "${run[@]}" "$work/model.yaml"
report_memory 'rows of up to 16 MB'

write_model "SELECT id, CASE WHEN id <= 20000 THEN 'x' END AS text FROM generate_series(1, 20000 + $ROWS) id" 'required: text'
# shellcheck disable=SC2016
measure 'every row rejected' --runs 1 --before reset_state --after "assert_summary rejected $ROWS" \
    sh -c '"$@"; [ $? = 3 ]' - "${run[@]}" "$work/model.yaml"
report_memory 'every row rejected'
