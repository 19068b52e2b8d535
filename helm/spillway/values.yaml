# Each entry becomes a ConfigMap and a CronJob, or a Deployment if its schedule is under a minute. It takes one of
# `model`, `existingConfigMap` and `workspace`, and any key of `defaults`.
models: {}
#  customers:
#    schedule: "@every 15m"
#    secrets: [customers]
#    model:
#      source: {url: "postgres://reader@db.internal/shop", password: "${secret:db-password}"}
#      query: SELECT id, email FROM customers
#      primaryKey: id
#      destination: {url: "https://api.example.com/contacts"}

image:
  repository: spillway # where you pushed what `make image` built
  tag: "" # the chart's appVersion
  digest: "" # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: "" # objects are named RELEASE-MODEL; this replaces RELEASE

# For workload identity. Pods use it unless they set serviceAccountName.
serviceAccount:
  create: false
  name: "" # the release's name if it is created
  annotations: {} # such as eks.amazonaws.com/role-arn

# Every entry of `models` is merged over these. Maps merge, the entry wins, and null removes a key. An entry's secrets,
# env, envFrom, sidecars, initContainers, extraVolumes and extraVolumeMounts are appended; its other lists replace.
defaults:
  model: {} # keys that every model shares, such as `state`. state.tenant is the namespace unless it is set.
  secrets: [] # names of Secrets; key K of any of them is ${secret:K}
  env: [] # for ${env:NAME}
  envFrom: []

  schedule: "" # cron, @hourly or "@every 15m". None: suspended, for `kubectl create job --from`.
  timeZone: ""
  suspend: false
  shards: 1 # pods per run, each with its share of the keys
  # parallelism: the most shards that run at once; all of them unless it is set
  # jobs: how many models of a `workspace` run at once; each needs its own memory and spool
  backoffLimit: 3 # retries after a transient failure; per shard
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  # startingDeadlineSeconds: skip a run that is this late
  # activeDeadlineSeconds: timeouts.run and ten minutes, unless it is set
  # ttlSecondsAfterFinished: delete a finished Job after this long
  # staleAfter: 3h. For the alert; twice the schedule's longest gap plus timeouts.run, unless it is set.

  spool:
    sizeLimit: 4Gi # of the volume at /tmp; limits.spool is nine tenths of it
    volume: emptyDir # requests that much ephemeral-storage; `ephemeral` claims a volume for each pod instead
    storageClassName: "" # of that volume
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 128Mi}

  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  hostAliases: []
  extraVolumes: []
  extraVolumeMounts: []
  sidecars: [] # containers that start before Spillway and stop after it, such as cloud-sql-proxy
  initContainers: [] # run to completion after the sidecars have started
  labels: {} # on the entry's objects and pods
  annotations: {} # on the CronJob or Deployment
  podAnnotations:
    # A service mesh must inject its proxy as a native sidecar, or the Job never completes.
    sidecar.istio.io/nativeSidecar: "true"
    config.alpha.linkerd.io/proxy-enable-native-sidecar: "true"
  podLabels: {}

  serviceAccountName: ""
  automountServiceAccountToken: false
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}

# Denies all ingress. With `egress` rules, allows only those and DNS.
networkPolicy:
  enabled: false
  egress: []

# A PrometheusRule for stale models, rejected rows and retained WAL. The models need `metrics.url`.
alerts:
  enabled: false
  labels: {} # on the PrometheusRule, for your Prometheus' ruleSelector
  severity: warning
  retainedWal: 1Gi # alert when the slot of a model with `changes` retains more
