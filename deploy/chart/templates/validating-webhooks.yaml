{{- $pods := list "newPods" "podUpdates" "podStatus" }}
{{- $entries := list
  (dict "mode" "warn" "name" "everything" "covers" (list "newPods" "podStatus") "when" (include "gpu-warden.cel.guarded.warn" .))
  (dict "mode" "enforce" "name" "guarded" "covers" $pods "when" (include "gpu-warden.cel.guarded.enforce" .) "closed" true)
  (dict "mode" "strict" "name" "guarded" "covers" $pods "when" (include "gpu-warden.cel.guarded.strict" .) "closed" true)
  (dict "mode" "enforce" "name" "mode-label" "namespaces" "unknown" "covers" (list "namespaces") "when" (include "gpu-warden.cel.setsModeLabel" .))
}}
{{- /* Where a changed allocation only draws a warning, its scheduler must not wait. /mutate gets no status. */}}
{{- $allocates := printf "%s &&\n%s" (include "gpu-warden.cel.changesAnnotations" .) (include "gpu-warden.cel.changesAllocation" .) }}
{{- range $mode := list "enforce" "strict" }}
{{- if not (include "gpu-warden.guardsAllocations" (dict "root" $ "mode" $mode)) }}
{{- $entries = append $entries (dict "mode" $mode "name" "unguarded" "covers" (list "podStatus") "when" $allocates) }}
{{- end }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "gpu-warden.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- range $entries }}
  {{- include "gpu-warden.entry" (merge . (dict "root" $ "route" "validate")) | nindent 2 }}
  {{- end }}
