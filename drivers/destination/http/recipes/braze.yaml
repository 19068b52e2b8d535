# Sets Braze users' attributes and deletes removed users, or tracks events
with:
  url: # the instance's REST endpoint, such as https://rest.iad-01.braze.com
  event: # the event's name, or $row.COLUMN. With it, each row is an event:
  user: # the column with its external_id
  time: # the column with its time
needs:
  account: give any name for the Braze workspace, so that another workspace gets every row
  auth: {bearer: a REST API key}
url: ${with:url}/users/track
batch: {rows: 75, bytes: 4MB}
rate: 3000/3s
retry: {headers: [X-Ratelimit-Retry-After, X-RateLimit-Reset]}
types:
  bigNumbers: number # Braze infers an attribute's type from its value
  arrays: dropNulls # one nested null makes Braze drop every nested attribute of the request
  objects: dropNulls
required: $key
record: {$spread: $row, external_id: $key}
body: {attributes: $records}
results: {errors: errors, index: index, reason: type}
delete:
  url: ${with:url}/users/delete
  batch: {rows: 50}
  rate: 20000/1m
  record: $key
  body: {external_ids: $records}
  results: null
when:
  event:
    events: true
    required: ["${with:user}", "${with:time}", $record.name]
    record:
      external_id: $row.${with:user} | text
      name: ${with:event}
      time: $row.${with:time} | iso8601
      properties: $row
    # `time` and `event_name` are reserved. They are capitalized so that a parameter cannot repeat them.
    omit: ["${with:user}", "${with:time}", TIME, EVENT_NAME]
    body: {events: $records}
    delete: null
