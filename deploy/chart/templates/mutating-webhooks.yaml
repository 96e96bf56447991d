{{- /*
An entry's name must outlive its release: replicas write the caBundle, so a new name goes untrusted for a moment.

gpu-pods gets every new Pod. A condition here would be paid for twice, as admission runs again after a patch.
It fails open, and /validate refuses a GPU Pod that it missed.
*/}}
{{- $changed := include "gpu-warden.cel.isNewOrChanged" . }}
{{- $newPods := list "newPods" }}
{{- $theRest := list "podUpdates" "workloads" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "gpu-warden.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- range list
    (dict "mode" "warn" "name" "everything" "covers" (concat $newPods $theRest) "when" $changed)
    (dict "mode" "enforce" "name" "gpu-pods" "covers" $newPods "patient" true)
    (dict "mode" "enforce" "name" "updates-and-workloads" "covers" $theRest "when" $changed)
    (dict "mode" "strict" "name" "new-pods" "covers" $newPods "when" (include "gpu-warden.cel.notMirrorPod" .) "closed" true)
    (dict "mode" "strict" "name" "updates-and-workloads" "covers" $theRest "when" $changed)
  }}
  {{- include "gpu-warden.entry" (merge . (dict "root" $ "route" "mutate")) | nindent 2 }}
  {{- end }}
