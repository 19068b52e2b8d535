# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard table through the Redshift source, with PostgreSQL as its server, beside psql reading the same text.

load_standard_table
start_sink
source_keys=${source_keys/postgres:/redshift:}
write_standard_model "$work/model.yaml"

measure 'bare text COPY' psql -Xq "$database_url" -o /dev/null -c 'COPY customers TO STDOUT'
measure 'Redshift to HTTP' --before reset_state --after "assert_sink_row_count $ROWS" "${run[@]}" "$work/model.yaml"

report_ratio 'Redshift to HTTP, time over bare text COPY' 'Redshift to HTTP' 'bare text COPY' at-most 1.5
report_memory 'Redshift to HTTP'
