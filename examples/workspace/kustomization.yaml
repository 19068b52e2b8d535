# This directory as one CronJob. In a cluster, the connections and the state must be database servers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../manifests/base]
nameSuffix: -crm

images:
  - name: spillway
    newName: registry.example.com/spillway

# A ConfigMap has no subdirectories, so each SQL file must be beside its model, and all file names must differ.
configMapGenerator:
  - name: spillway-model
    files: [spillway.yaml, models/accounts.yaml, models/accounts.sql, models/contacts.yaml]
    options:
      # Flux would otherwise substitute the models' ${...} references.
      annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}

patches:
  - target: {kind: CronJob}
    patch: |
      - {op: replace, path: /spec/schedule, value: "*/15 * * * *"}
