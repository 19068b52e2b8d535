# Identifies people to Customer.io and deletes removed ones, or tracks events
with:
  url: https://track.customer.io # in the EU, https://track-eu.customer.io
  identifier: id # or email: what the primaryKey, or an event's user, is to Customer.io
  event: # the event's name, or $row.COLUMN. With it, each row is an event:
  user: # the column with its person
  time: # the column with its time
needs:
  account: give any name for the Customer.io workspace, so that another workspace gets every row
  auth: {basic.username: the site id, basic.password: the Track API key}
url: ${with:url}/api/v2/batch
batch: {rows: 1000, bytes: 500KB, rowBytes: 32KB}
rate: 100/s
required: $key
types: {bigNumbers: number, timestamps: unixSeconds, dates: unixSeconds} # segments compare only Unix times
record:
  type: person
  action: identify
  identifiers: {"${with:identifier}": $key}
  attributes: $row
omit: ${with:identifier} # as an attribute, it would ask to change the identifier
body: {batch: $records}
results: {errors: errors, index: batch_index}
delete:
  record:
    type: person
    action: delete
    identifiers: {"${with:identifier}": $key}
when:
  event:
    events: true
    required: ["${with:user}", "${with:time}", $record.name]
    record:
      type: person
      action: event
      id: $ulid # a repeated id is dropped
      identifiers: {"${with:identifier}": "$row.${with:user} | text"}
      name: ${with:event}
      timestamp: $row.${with:time} | unixSeconds
      attributes: $row
    omit: null
    delete: null
