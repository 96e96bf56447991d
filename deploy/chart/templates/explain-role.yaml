{{- /* What explain, doctor, capacity, top and audit read beyond a tenant's own namespace. */}}
{{- if (.Values.explainRole).enabled }}
{{- $name := include "gpu-warden.name" . }}
{{- $subjects := .Values.explainRole.subjects -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-explain
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
rules:
  {{- range (.Files.Get "tables.yaml" | fromYaml).access.fleet }}
  {{- set . "verbs" (list "get" "list") | list | toYaml | nindent 2 }}
  {{- end }}
  # A namespace's mode, and where the installed policy is.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  {{- if .Values.explainRole.allPods }}
  # Who holds the GPUs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-explain
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
rules:
  # The installed policy and flags.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ $name }}]
    verbs: [get]
{{- range $kind := ternary (list) (list "ClusterRole" "Role") (empty $subjects) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-explain
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "gpu-warden.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-explain}
subjects:
  {{- toYaml $subjects | nindent 2 }}
{{- end }}
{{- end }}
