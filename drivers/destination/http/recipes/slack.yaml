# Posts one Slack message for each new row
with:
  channel: # the channel's id; the bot must be a member
  text: text # the column with the message
  url: https://slack.com
needs:
  auth: {bearer: a bot token with the chat:write scope}
url: ${with:url}/api/chat.postMessage
account: ${with:channel}
headers:
  Content-Type: application/json; charset=utf-8
events: true
format: single
batch: {rowBytes: 40KB} # longer text would be truncated
rate: 1/s
concurrency: 1
required: ${with:text}
record:
  channel: ${with:channel}
  text: $row.${with:text} | escapeHtml # so that a value cannot mention a user or a channel
results:
  ok: ok
  code: error
  reason: error
  codes:
    ratelimited: retry
    rate_limited: retry
    service_unavailable: retry
    internal_error: later
    fatal_error: later
    not_authed: stop
    invalid_auth: stop
    account_inactive: stop
    token_expired: stop
    token_revoked: stop
    missing_scope: stop
    channel_not_found: stop
    not_in_channel: stop
    is_archived: stop
