# What the models of this directory share. Paths are relative to this file.
connections:
  shop:
    url: sqlite:shop.db
  crm: # for an API: {url: ..., auth: {bearer: "${secret:crm-token}"}, rate: 100/10s}
    url: sqlite:crm.db
    write: merge

defaults:
  source: shop
  primaryKey: id
  mode: mirror
  schedule: "@every 15m"
  audit: {keep: 30d}
  state:
    url: sqlite:.spillway/state.db
