# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# The standard run with its JSON column flattened, and projected, beside the plain one.

load_standard_table
start_sink
write_standard_model "$work/plain.yaml"
write_standard_model "$work/flatten.yaml" 'nestedObjects: flatten'
write_standard_model "$work/project.yaml" 'project:' '  from: profile' '  columns:' \
    '    - {name: plan, type: string}' '    - {name: seats, type: int}' \
    '    - {name: city, type: string, path: address.city}' '    - {name: zip, type: string, path: address.zip}'
for shape in plain flatten project; do
    measure "$shape" --before reset_state --after "assert_summary malformed 0; assert_sink_row_count $ROWS" "${run[@]}" "$work/$shape.yaml"
done
for shape in flatten project; do
    report_ratio "$shape, time over the plain run" "$shape" plain at-most 1.3
    report_memory "$shape"
done
