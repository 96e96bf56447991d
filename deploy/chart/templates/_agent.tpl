{{/* What the agent's and the probe's templates share. */}}

{{- define "gpu-warden.agentNamespace" -}}
{{ .Values.agent.namespace | default (printf "%s-agent" (include "gpu-warden.name" .)) }}
{{- end }}

{{- define "gpu-warden.agentMetadata" -}}
name: {{ include "gpu-warden.name" . }}-agent
namespace: {{ include "gpu-warden.agentNamespace" . | quote }}
labels:
  {{- include "gpu-warden.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the values of the agent or the probe. */}}
{{- define "gpu-warden.nodePlacement" -}}
{{- pick . "nodeSelector" "tolerations" | toYaml }}
# Leaves a node while the GPU Operator replaces its driver. Older Operators have only the second label.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            {{- range list "client" "operator-validator" }}
            - {key: nvidia.com/gpu.deploy.{{ . }}, operator: NotIn, values: [paused-for-driver-upgrade]}
            {{- end }}
{{- with .runtimeClassName }}
runtimeClassName: {{ . | quote }}
{{- end }}
{{- end }}

{{/* Takes the same values. */}}
{{- define "gpu-warden.nodeEnv" -}}
- name: NODE_NAME
  valueFrom:
    fieldRef:
      fieldPath: spec.nodeName
# Every card, with NVML but no CUDA, and none taken from the scheduler.
- {name: NVIDIA_VISIBLE_DEVICES, value: all}
- {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
{{- if .mig }}
- {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
{{- end }}
{{- if .hostDriverDir }}
- {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
{{- end }}
{{- end }}

{{- define "gpu-warden.driverMounts" -}}
- {name: driver, mountPath: /usr/local/nvidia, readOnly: true}
- {name: driver-loaded, mountPath: /dev/nvidiactl}
{{- end }}

{{/* Takes the same values. A container gets only the devices that exist as it starts, so it waits for one. */}}
{{- define "gpu-warden.driverVolumes" -}}
{{- if not .privileged }}
{{- fail "hostDriverDir gives the driver's library but no device; set privileged: true beside it" }}
{{- end -}}
- name: driver
  hostPath: {path: {{ quote .hostDriverDir }}, type: Directory}
- name: driver-loaded
  hostPath: {path: /dev/nvidiactl, type: CharDevice}
{{- end }}

{{/* Takes the root and the values. NVIDIA's runtime refuses the MIG variable without SYS_ADMIN. */}}
{{- define "gpu-warden.nodeContainerSettings" -}}
{{- $settings := include "gpu-warden.containerSettings" (first .) | fromYaml }}
{{- if (last .).privileged }}
{{- $_ := set $settings "securityContext" (dict "privileged" true "readOnlyRootFilesystem" true) }}
{{- else if (last .).mig }}
{{- $_ := set $settings.securityContext.capabilities "add" (list "SYS_ADMIN") }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/*
A ServiceAccount with these RBAC rules. RBAC cannot say "these annotations of your own Node", so a policy does.
Takes root, component, namespace, rules and annotations.
*/}}
{{- define "gpu-warden.nodeAccess" -}}
{{- $name := printf "%s-%s" (include "gpu-warden.name" .root) .component }}
{{- $labels := include "gpu-warden.labels" .root | nindent 4 -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | quote }}
  labels: {{- $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- if (get .root.Values .component).privileged }}
  # OpenShift admits a privileged Pod only with this. Elsewhere it grants nothing.
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
  {{- end }}
  {{- range .rules }}
  - {{ . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .namespace | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], scope: Cluster, resources: [nodes]}
  matchConditions:
    - name: the-{{ .component }}
      expression: request.userInfo.username == 'system:serviceaccount:{{ .namespace }}:{{ $name }}'
  variables:
    - {name: metadata, expression: dyn(object.metadata)}
    - {name: oldMetadata, expression: dyn(oldObject.metadata)}
    - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - message: the {{ .component }} may write only to the Node that it runs on
      reason: Forbidden
      expression: >-
        object.metadata.name in request.userInfo.?extra['authentication.kubernetes.io/node-name'].orValue([])
    - message: the {{ .component }} may write only the annotation {{ join " or " .annotations }}
      reason: Forbidden
      expression: |-
        object.spec == oldObject.spec &&
        (variables.metadata.map(field, field) + variables.oldMetadata.map(field, field)).all(field,
          field in ['annotations', 'managedFields'] ||
          variables.metadata[?field] == variables.oldMetadata[?field]) &&
        (variables.annotations.map(key, key) + variables.oldAnnotations.map(key, key)).all(key,
          key in {{ toJson .annotations }} || variables.annotations[?key] == variables.oldAnnotations[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
