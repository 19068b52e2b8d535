{{/* The pod template of .entry, for a CronJob and a Deployment alike. */}}
{{- define "spillway.pod" -}}
{{- $root := .root }}{{ $entry := .entry -}}
{{- with $entry -}}
metadata:
  {{- $labels := include "spillway.entryLabels" (dict "base" (include "spillway.selector" $root) "entry" . "extra" .podLabels) }}
  labels: {{- $labels | nindent 4 }}
  {{- with .podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  restartPolicy: {{ if .interval }}Always{{ else }}Never{{ end }}
  terminationGracePeriodSeconds: 30
  enableServiceLinks: false
  automountServiceAccountToken: {{ .automountServiceAccountToken | default false }}
  {{- with .podSecurityContext }}
  securityContext: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $root.Values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity"
                         "topologySpreadConstraints" "hostAliases" }}
  {{- if get $entry $key }}
  {{- pick $entry $key | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if or .sidecars .initContainers }}
  {{- /* A Job only completes beside a sidecar that is an init container with restartPolicy Always. */}}
  initContainers:
    {{- range .sidecars }}
    - {{ set (include "spillway.container" (list . $entry) | fromJson) "restartPolicy" "Always" | toJson }}
    {{- end }}
    {{- range .initContainers }}
    - {{ include "spillway.container" (list . $entry) }}
    {{- end }}
  {{- end }}
  containers:
    - name: spillway
      image: {{ include "spillway.image" $root | quote }}
      imagePullPolicy: {{ $root.Values.image.pullPolicy }}
      args:
        - run
        {{- with .jobs }}
        - --jobs
        - {{ int . | quote }}
        {{- end }}
        {{- with .interval }}
        - --every
        - {{ quote . }}
        {{- end }}
        {{- if gt .shardCount 1 }}
        - --shard
        - $(JOB_COMPLETION_INDEX)/{{ .shardCount }}
        {{- end }}
      env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        {{- with .runtimeDefaults }}
        {{- /* Kubernetes reads $$ as $, and $(NAME) as a variable. */}}
        - name: SPILLWAY_DEFAULTS
          value: {{ toJson . | replace "$" "$$" | quote }}
        {{- end }}
        {{- with .env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- with .securityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .resources }}
      resources: {{- toYaml . | nindent 8 }}
      {{- end }}
      volumeMounts:
        - {name: model, mountPath: /etc/spillway/model, readOnly: true}
        {{- if .secrets }}
        - {name: secrets, mountPath: /etc/spillway/secrets, readOnly: true}
        {{- end }}
        - {name: spool, mountPath: /tmp}
        {{- with .extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: model
      configMap: {name: {{ .existingConfigMap | default .name | quote }}}
    {{- with .secrets }}
    - name: secrets
      projected:
        defaultMode: 288 # 0440
        sources:
          {{- range . }}
          - secret: {{ kindIs "string" . | ternary (dict "name" .) . | toJson }}
          {{- end }}
    {{- end }}
    - name: spool
      {{- if eq .spool.volume "ephemeral" }}
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            {{- with .spool.storageClassName }}
            storageClassName: {{ quote . }}
            {{- end }}
            resources: {requests: {storage: {{ quote .spool.sizeLimit }}}}
      {{- else }}
      emptyDir: {sizeLimit: {{ quote .spool.sizeLimit }}}
      {{- end }}
    {{- with .extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end -}}

{{/* For (list CONTAINER ENTRY): the container as JSON, with the entry's securityContext unless it has its own. */}}
{{- define "spillway.container" -}}
  {{- $container := first . | deepCopy -}}
  {{- if not (hasKey $container "securityContext") }}{{ $_ := set $container "securityContext" (last .).securityContext }}{{ end -}}
  {{- toJson $container -}}
{{- end -}}
