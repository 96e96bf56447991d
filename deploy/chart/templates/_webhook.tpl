{{/* The metadata of both configurations. */}}
{{- define "gpu-warden.configurationMetadata" -}}
name: {{ include "gpu-warden.name" . }}
labels:
  {{- include "gpu-warden.labels" . | nindent 2 }}
annotations:
  # AKS would add to the namespace selectors, which Helm and Argo CD then see as a conflict.
  admissions.enforcer/disabled: "true"
  {{- if ne .Values.tls.source "self-managed" }}
  # Tells the replicas of an earlier, self-managed revision to leave the caBundle alone.
  gpu-warden.io/external-ca-bundle: "true"
  {{- end }}
  {{- if eq .Values.tls.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "gpu-warden.name" . }}
  {{- end }}
{{- end }}

{{- define "gpu-warden.neverChecked" -}}
{{- $system := (.Files.Get "tables.yaml" | fromYaml).neverChecked }}
{{- concat (list $system .Release.Namespace) .Values.webhooks.excludeNamespaces | uniq | toJson }}
{{- end }}

{{/*
One entry. Takes root, route, mode, name, covers (keys of `rules` in tables.yaml), and optionally when (CEL),
closed (refuse when no replica answers), patient (the longer timeout) and namespaces (if not the mode's).
*/}}
{{- define "gpu-warden.entry" -}}
{{- $values := .root.Values }}
{{- $tables := .root.Files.Get "tables.yaml" | fromYaml }}
{{- $rules := include "gpu-warden.rules" .root | fromYaml -}}
- name: {{ .name }}.{{ .mode }}.gpu-warden.io
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  {{- $closed := and .closed $values.webhooks.failClosed }}
  failurePolicy: {{ if $closed }}Fail{{ else }}Ignore{{ end }}
  {{- if or $closed (and .patient $values.webhooks.failClosed) }}
  timeoutSeconds: {{ $values.webhooks.failClosedTimeoutSeconds }}
  {{- else }}
  timeoutSeconds: {{ $values.webhooks.failOpenTimeoutSeconds }}
  {{- end }}
  {{- if eq .route "mutate" }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    service:
      name: {{ include "gpu-warden.name" .root }}
      namespace: {{ .root.Release.Namespace | quote }}
      port: {{ $values.service.port }}
      path: /{{ .route }}/{{ .mode }}
    {{- if eq $values.tls.source "secret" }}
    caBundle: {{ b64enc $values.tls.caBundle }}
    {{- end }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ include "gpu-warden.neverChecked" .root }}
      {{- get $tables.namespaces (.namespaces | default .mode) | toYaml | nindent 6 }}
  rules:
    {{- range .covers }}
    {{- get $rules . | toYaml | nindent 4 }}
    {{- end }}
  {{- with .when }}
  matchConditions:
    - name: {{ $.name }}
      expression: |-
        {{- . | nindent 8 }}
  {{- end }}
{{- end }}

{{- define "gpu-warden.rules" -}}
{{- $rules := (.Files.Get "tables.yaml" | fromYaml).rules }}
{{- $defaults := dict "operations" (list "CREATE" "UPDATE") "apiVersions" (list "*") "scope" "Namespaced" }}
{{- range .Values.webhooks.extraWorkloads }}
{{- $_ := set $rules "workloads" (append $rules.workloads (merge (deepCopy .) $defaults)) }}
{{- end }}
{{- toYaml $rules }}
{{- end }}
