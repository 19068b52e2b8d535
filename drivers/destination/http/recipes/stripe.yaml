# Sets the metadata of Stripe customers; the primaryKey is the customer's id
# It has no `delete`: deleting a customer is permanent, and cancels its subscriptions.
with:
  url: https://api.stripe.com
needs:
  account: give any name for the Stripe account, so that another account gets every row
  auth: {bearer: a restricted key that can write customers}
url: ${with:url}/v1/customers/{$key}
headers:
  Stripe-Version: 2026-12-16.endive
format: form
rate: 20/s # the endpoint allows 25, and the account's own traffic counts too
omit: id
types: {timestamps: unixSeconds, arrays: join, objects: text} # a metadata value is a string
record: {metadata: $row} # null clears one key
statuses:
  400 parameter_unknown: stop
  409: retry # another request is using the same idempotency key
