# Upserts and deletes the rows of a table through PostgREST or Supabase
with:
  url: # for Supabase, https://PROJECT.supabase.co/rest/v1
  table: # it needs a unique constraint on the primaryKey's columns
  schema: # optional
url: ${with:url}/${with:table}?on_conflict={$keyColumns}
batch: {sameFields: true} # otherwise PGRST102
headers:
  Prefer: resolution=merge-duplicates,return=minimal
statuses: # about the table, not a row
  400 "code":"PGRST204": stop # no such column
  400 "code":"42703": stop
  400 "code":"42P10": stop # no unique constraint
  400 "code":"428C9": stop # a GENERATED ALWAYS column
delete:
  # Unquoted, a column named offset or limit would be no filter, and every row would be deleted.
  url: ${with:url}/${with:table}?%22{$keyColumns}%22=in.({"$keys"})&select=%22{$keyColumns}%22
  method: DELETE
  headers:
    Prefer: return=representation
  results: {items: ., key: "*"}
# Row-level security makes a delete succeed without deleting. Keys that a delete does not return are looked up.
lookup:
  url: ${with:url}/${with:table}?%22{$keyColumns}%22=in.({"$keys"})&select=%22{$keyColumns}%22
  method: GET
  headers:
    Prefer: null
  results: {items: ., key: "*", id: "*"}
when:
  schema:
    account: ${with:schema} # it is not in the URL, and another schema needs every row
    headers:
      Content-Profile: ${with:schema}
    lookup:
      headers:
        Accept-Profile: ${with:schema}
