# Syncs a Meilisearch index, and waits for each indexing task
with:
  url: # such as https://search.internal:7700
  index:
url: ${with:url}/indexes/${with:index}/documents?primaryKey={$keyColumns}
format: ndjson
batch: {rows: 5000, bytes: 2MB}
types: {bigNumbers: number} # filters and sorting compare by type
job:
  id: taskUid
  url: ${with:url}/tasks/{$jobId}
  status: status
  succeeded: succeeded
  failed: [failed, canceled]
  reason: error.message
  statuses: # about the index, not a row
    failed "code":"index_primary_key_already_exists": stop
    failed "code":"missing_document_id": stop
    failed "type":"auth": stop
    failed "type":"system": later
    failed "type":"internal": later
delete:
  url: ${with:url}/indexes/${with:index}/documents/delete-batch
  format: json
  record: $key
  job:
    statuses:
      failed "code":"index_not_found": ok
