# Syncs the records of an Algolia index
with:
  appId:
  index:
  apiKey: # a ${secret:NAME} with a key that has the addObject and deleteObject ACLs
  url: # optional: another host
url: https://${with:appId}.algolia.net/1/indexes/${with:index}/batch
headers:
  x-algolia-application-id: ${with:appId}
  x-algolia-api-key: ${with:apiKey}
batch: {rows: 1000, bytes: 5MB, rowBytes: 100KB}
required: $key
types: {bigNumbers: number, timestamps: unixSeconds, dates: unixSeconds} # filters compare only numbers
record:
  action: updateObject
  body: {$spread: $row, objectID: $key}
body: {requests: $records}
delete:
  record:
    action: deleteObject # `delete` would drop the whole index
    body: {objectID: $key}
when:
  url:
    url: ${with:url}/1/indexes/${with:index}/batch
