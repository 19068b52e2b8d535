# Syncs an OpenSearch or Elasticsearch index through the bulk API
with:
  url: # such as https://search.internal:9200
  index:
# Each item keeps its status, so the filter shifts no positions.
url: ${with:url}/${with:index}/_bulk?filter_path=items.*.status,items.*.error
format: ndjson
batch: {rows: 1000, bytes: 5MB}
types: {bigNumbers: number} # a new index maps each field by its first value
omit: _id # a document must not hold it
record:
  - index: {_id: $key}
  - $row
results:
  items: items
  error: "*.error"
  code: "*.status"
  codes: {401: stop, 403: stop, 404: stop} # about the index, not the row
delete:
  record: {delete: {_id: $key}}
  results:
    items: items
    error: "*.error"
    code: "*.status"
    codes: {401: stop, 403: stop, 404: ok}
