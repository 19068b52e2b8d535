# Values for helm/spillway, which the Argo CD and Flux examples install.
image:
  repository: registry.example.com/spillway

defaults:
  secrets: [spillway]
  annotations:
    # Otherwise one failed run marks the whole Argo CD Application as Degraded.
    argocd.argoproj.io/ignore-healthcheck: "true"
  model:
    state:
      url: postgres://spillway@db.internal/spillway
      password: ${secret:state-password}

models:
  customers:
    schedule: "@every 15m"
    model:
      source:
        url: postgres://reader@db.internal/shop
        password: ${secret:db-password}
      query: SELECT id, email, plan FROM customers
      primaryKey: id
      destination:
        url: https://api.example.com/contacts
        auth:
          bearer: ${secret:api-token}
