# Syncs the documents of a Typesense collection
with:
  url: # such as https://search.internal:8108
  collection: # it must exist
  apiKey: # a ${secret:NAME} with a key that allows documents:import and documents:delete
url: ${with:url}/collections/${with:collection}/documents/import?action=upsert
headers:
  X-TYPESENSE-API-KEY: ${with:apiKey}
format: ndjson
batch: {rows: 1000, bytes: 4MB}
concurrency: 2 # each import occupies one of the server's cores
timeout: 10m # the import is synchronous, and a retry repeats its work
required: $key
types: {bigNumbers: number, timestamps: unixSeconds, dates: unixSeconds}
record: {$spread: $row, id: $key}
results: {format: ndjson, items: ., ok: success, code: code, reason: error}
delete:
  # One request for each key, because a filter_by list cannot quote every id.
  url: ${with:url}/collections/${with:collection}/documents/{$key}?ignore_not_found=true
  method: DELETE
  concurrency: auto
  results: null
