{{- if .Values.probe.enabled }}
{{- $namespace := .Values.probe.namespace | default .Release.Namespace }}
{{- $annotations := list "gpu-warden.io/gpus" }}
{{- include "gpu-warden.nodeAccess" (dict "root" . "component" "probe" "namespace" $namespace "annotations" $annotations) }}
{{- end }}
