{{- if (.Values.agent).enabled }}
{{- $name := print (include "gpu-warden.name" .) "-agent" }}
{{- $namespace := include "gpu-warden.agentNamespace" . }}
{{- $annotations := list "gpu-warden.io/gpus" "gpu-warden.io/usage" }}
{{- $rules := list
  `{apiGroups: [""], resources: [pods], verbs: [list, watch]}`
  `{apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}`
  `{apiGroups: [""], resources: [events], verbs: [create]}` }}
{{- include "gpu-warden.nodeAccess" (dict "root" . "component" "agent" "namespace" $namespace "rules" $rules "annotations" $annotations) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-events
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], scope: Namespaced, resources: [events]}
  matchConditions:
    - name: the-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:{{ $name }}'
  validations:
    - message: the agent may report only its own findings, under the name of the Node that it runs on
      reason: Forbidden
      expression: |-
        object.source.component == 'gpu-warden-agent' &&
        object.source.host in request.userInfo.?extra['authentication.kubernetes.io/node-name'].orValue([]) &&
        (object.involvedObject.kind == 'Pod'
          ? object.reason in ['GPUTrespass', 'GPUTrespassedOn']
          : object.involvedObject.kind == 'Node' && object.involvedObject.name == object.source.host &&
            object.reason in ['GPUUsedOutsidePods', 'GPUAgentBlind'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-events
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-events
  validationActions: [Deny]
{{- end }}
