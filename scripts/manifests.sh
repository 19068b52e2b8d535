#!/usr/bin/env bash
# Renders DIR/base/cronjob.yaml and DIR/job/job.yaml from the chart.
#   manifests.sh DIR
set -euo pipefail
out=$(realpath -m "$1")
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if ! command -v helm >/dev/null || ! command -v kubectl >/dev/null; then
    tests/services.sh up "$work/services" kubernetes-tools
    # shellcheck source=/dev/null
    . "$work/services/kubernetes-tools/env"
fi

cat >"$work/values.yaml" <<'END'
models:
  base: {schedule: "@hourly", existingConfigMap: spillway-model, secrets: [spillway]}
defaults:
  model: {state: {tenant: "${env:POD_NAMESPACE}"}}
  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled, argocd.argoproj.io/ignore-healthcheck: "true"}
END
# Removes the release's labels and namespace. The model gets no default name, which every overlay would share.
helm template spillway helm/spillway --values "$work/values.yaml" |
    sed -E '/^  namespace:|helm.sh\/chart:|app.kubernetes.io\/(instance|component|version|managed-by):/d
            s/"spillway-base"/spillway/
            s/\\"name\\":\\"base\\",//' >"$work/cronjob.yaml"

# render_manifest FILE [PATCH]
render_manifest() {
    echo "resources: [cronjob.yaml]" >"$work/kustomization.yaml"
    [ -z "${2-}" ] || echo "patches: [{target: {kind: CronJob}, patch: '$2'}]" >>"$work/kustomization.yaml"
    mkdir -p "$(dirname "$out/$1")"
    {
        echo "# Rendered from helm/spillway by \`make manifests\`. Change it with a patch in your overlay."
        kubectl kustomize "$work"
    } >"$out/$1"
}

render_manifest base/cronjob.yaml
# A Job's template is immutable, so Argo CD and Flux are told to replace it.
render_manifest job/job.yaml '[{"op": "add", "path": "/metadata/annotations/kustomize.toolkit.fluxcd.io~1force", "value": "enabled"},
    {"op": "add", "path": "/metadata/annotations/argocd.argoproj.io~1sync-options", "value": "Force=true,Replace=true"},
    {"op": "remove", "path": "/metadata/annotations/argocd.argoproj.io~1ignore-healthcheck"},
    {"op": "replace", "path": "/kind", "value": "Job"},
    {"op": "move", "from": "/spec/jobTemplate/spec", "path": "/job"}, {"op": "move", "from": "/job", "path": "/spec"}]'
