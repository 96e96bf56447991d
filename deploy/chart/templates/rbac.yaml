{{- define "gpu-warden.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "gpu-warden.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- $name := include "gpu-warden.name" . }}
{{- $access := (.Files.Get "tables.yaml" | fromYaml).access }}
{{- $selfManaged := eq .Values.tls.source "self-managed" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpu-warden.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
rules:
  # The view of the cluster's GPUs, and of what may add or limit them.
  {{- range $access.fleet }}
  {{- set . "verbs" (list "list" "watch") | list | toYaml | nindent 2 }}
  {{- end }}
  # Whether a claim is for a GPU.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates]
    verbs: [get]
  # A request to scale carries no Pod template.
  {{- $access.scalable | toYaml | nindent 2 }}
  {{- if eq .Values.configMaps.read "all" }}
  # GPU indices in app configs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  {{- end }}
  {{- if .Values.events }}
  # Findings. A repeat is counted in its Event's series.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
  # The caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, watch{{ if $selfManaged }}, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "gpu-warden.subjects" . }}
{{- if $selfManaged }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpu-warden.metadata" . | nindent 2 }}
rules:
  # The Secret is created by server-side apply, which RBAC can limit by name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "gpu-warden.tlsSecret" . }}]
    verbs: [get, watch, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gpu-warden.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "gpu-warden.subjects" . }}
{{- end }}
{{- range .Values.configMaps.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-configs
  namespace: {{ . | quote }}
  labels:
    {{- include "gpu-warden.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-configs
  namespace: {{ . | quote }}
  labels:
    {{- include "gpu-warden.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-configs}
{{ include "gpu-warden.subjects" $ }}
{{- end }}
