{{/*
CEL for the matchConditions. Names, paths and patterns come from tables.yaml.
`guarded` must be true of every request that /validate can deny; tests/cluster/test_match_conditions.py
compares the two.
*/}}

{{/* The policy's severities that are `deny`, as a mapping by rule id. */}}
{{- define "gpu-warden.raisedRules" -}}
{{- range .Values.policy.severities }}
{{- if eq (toString .severity) "deny" }}
{{ .rule }}: true
{{- end }}
{{- end }}
{{- end }}

{{/* A list of the policy's patterns, as one regular expression. */}}
{{- define "gpu-warden.cel.anyOf" -}}
{{- $patterns := list }}
{{- range . }}
{{- $patterns = append $patterns (regexQuoteMeta . | replace "\\*" ".*" | replace "\\?" ".") }}
{{- end }}
{{- printf "^(%s)$" (join "|" $patterns) | toJson }}
{{- end }}

{{/* Who asks */}}

{{- define "gpu-warden.cel.byKubelet" -}}
'system:nodes' in request.userInfo.?groups.orValue([])
{{- end }}

{{/* Anyone can write the annotation, so it counts only when a kubelet asks. */}}
{{- define "gpu-warden.cel.notMirrorPod" -}}
!({{ include "gpu-warden.cel.byKubelet" . }} &&
  object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
{{- end }}

{{/* Kubelets and the policy's allocationWriters hand out the devices, so their annotations are not reviewed. */}}
{{- define "gpu-warden.cel.byTrustedWriter" -}}
{{ include "gpu-warden.cel.byKubelet" . }}
{{- with (.Values.policy.isolation | default dict).allocationWriters }} ||
([request.userInfo.?username.orValue('')] + request.userInfo.?groups.orValue([])).exists(name,
  name.matches({{ include "gpu-warden.cel.anyOf" . }}))
{{- end }}
{{- end }}

{{/* Whether the policy keeps this namespace to some models. The last entry that matches wins. */}}
{{- define "gpu-warden.cel.hasAllowance" -}}
({{ range reverse .Values.policy.allowances -}}
request.namespace.matches({{ include "gpu-warden.cel.anyOf" .namespaces }}) ? {{ not (has "*" .models) }} : {{ end -}}
false)
{{- end }}

{{/* What a Pod holds */}}

{{- define "gpu-warden.cel.containers" -}}
(object.spec.containers + object.spec.?initContainers.orValue([]))
{{- end }}

{{/* The API server has copied each container's limits into its requests by now. */}}
{{- define "gpu-warden.cel.asksForGpu" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel }}
{{- $added := list }}
{{- range .Values.policy.resources }}{{ $added = append $added .name }}{{ end -}}
has(object.spec.resourceClaims) ||
{{ include "gpu-warden.cel.containers" . }}.exists(c, c.?resources.?requests.orValue({}).exists(name,
  name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
    {{ with $added }}name in {{ toJson . }} || {{ end }}name.matches({{ $cel.gpuName }}))))
{{- end }}

{{/* Of container c. A policy can make a denial of typographic-dash, which needs neither GPU nor bypass. */}}
{{- define "gpu-warden.cel.containerUsesBypass" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
has(c.securityContext) && (
  c.securityContext.?privileged.orValue(false) ||
  c.securityContext.?capabilities.?add.orValue([]).exists(name, name.matches({{ $cel.capability }}))) ||
has(c.volumeMounts) && c.volumeMounts.exists(mount, mount.mountPath.contains({{ $cel.markerFolder }})) ||
has(c.env) && c.env.exists(variable, {{ $cel.isGuardedVariable }})
{{- if hasKey (include "gpu-warden.raisedRules" . | fromYaml) "typographic-dash" }} ||
(c.?command.orValue([]) + c.?args.orValue([])).exists(word, word.matches('[\u2010-\u2015\u2212]'))
{{- end }}
{{- end }}

{{/* hostPID, or a hostPath at, in or above a place that leads to the GPUs. */}}
{{- define "gpu-warden.cel.reachesNode" -}}
has(object.spec.hostPID) ||
has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.hostPath) &&
  [('/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')).replace('/var/run', '/run')
  ].exists(path, {{ (.Files.Get "tables.yaml" | fromYaml).cel.hostPaths }}.exists(place,
    path.startsWith(place) || place.startsWith(path))))
{{- end }}

{{/* A debug container inherits these. */}}
{{- define "gpu-warden.cel.podUsesBypass" -}}
has(object.metadata.annotations) && object.metadata.annotations.exists(key,
  {{ (.Files.Get "tables.yaml" | fromYaml).cel.grantsDevices }}) ||
{{ include "gpu-warden.cel.reachesNode" . }}
{{- end }}

{{- define "gpu-warden.cel.anyContainerUsesBypass" -}}
{{ include "gpu-warden.cel.containers" . }}.exists(c,
  {{- include "gpu-warden.cel.containerUsesBypass" . | nindent 2 }})
{{- end }}

{{/*
A new Pod in enforce: /mutate left something to tell, or missed a GPU Pod, or a bypass remains.
The mark (webhook/admission/engine/mark.py) can be copied, so neither a bypass nor an allowance rests on it.
*/}}
{{- define "gpu-warden.cel.newPodNeedsSecondCall" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
{{ if .Values.policy.allowances }}({{ include "gpu-warden.cel.hasAllowance" . }} ||
{{ end }}!object.metadata.?annotations[{{ $cel.changes }}].hasValue(){{ if .Values.policy.allowances }}){{ end }} && (
  {{- include "gpu-warden.cel.asksForGpu" . | nindent 2 }}) ||
has(object.metadata.annotations) && object.metadata.annotations.exists(key,
  {{ $cel.needsSecondCall }}
  {{- if hasKey (include "gpu-warden.raisedRules" . | fromYaml) "unknown-annotation" }} ||
  key.matches('(?i)warden')
  {{- end }}) ||
{{ include "gpu-warden.cel.reachesNode" . }} ||
{{ include "gpu-warden.cel.anyContainerUsesBypass" . }}
{{- end }}

{{/* What an update changes */}}

{{- define "gpu-warden.cel.changesAnnotations" -}}
!({{ include "gpu-warden.cel.byTrustedWriter" . }}) &&
object.metadata.?annotations != oldObject.metadata.?annotations
{{- end }}

{{/* Removing one of KAI's counts too: its container then holds a device variable without a grant. */}}
{{- define "gpu-warden.cel.changesDevices" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
{{ $cel.kaiAnnotations }}.exists(key,
  object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
object.metadata.?annotations.orValue({}).exists(key,
  object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
  ({{ $cel.grantsDevices }}))
{{- end }}

{{- define "gpu-warden.cel.changesAllocation" -}}
[object, oldObject].exists(pod, pod.metadata.?annotations.orValue({}).exists(key,
  object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
  ({{ (.Files.Get "tables.yaml" | fromYaml).cel.isAllocation }})))
{{- end }}

{{/* Takes root and mode. Not empty where a changed allocation can be denied, and so must wait. */}}
{{- define "gpu-warden.guardsAllocations" -}}
{{- $listed := kindIs "slice" (.root.Values.policy.isolation | default dict).allocationWriters }}
{{- $raised := hasKey (include "gpu-warden.raisedRules" .root | fromYaml) "allocation-annotation" }}
{{- if or $raised (and $listed (eq .mode "strict")) }}true{{ end }}
{{- end }}

{{/* Takes root and mode. */}}
{{- define "gpu-warden.cel.changesGuardedAnnotation" -}}
{{ include "gpu-warden.cel.changesAnnotations" .root }} && (
  {{- include "gpu-warden.cel.changesDevices" .root | nindent 2 }}
  {{- if or (eq .mode "warn") (include "gpu-warden.guardsAllocations" .) }} ||
  {{- include "gpu-warden.cel.changesAllocation" .root | nindent 2 }}
  {{- end }})
{{- end }}

{{/* A new image may end an image exemption. */}}
{{- define "gpu-warden.cel.changesImage" -}}
!has(request.subResource) &&
{{ include "gpu-warden.cel.containers" . }}.map(c, c.image) !=
{{ include "gpu-warden.cel.containers" . | replace "object." "oldObject." }}.map(c, c.image)
{{- end }}

{{/* Comparing whole specs would be most of what a label's change costs. Only a repaired Pod needs more than its images. */}}
{{- define "gpu-warden.cel.changesImageOrUndoesRepair" -}}
oldObject.metadata.?annotations[{{ (.Files.Get "tables.yaml" | fromYaml).cel.replaced }}].hasValue()
? object.spec.containers != oldObject.spec.containers
  {{- range list "initContainers" "nodeSelector" "affinity" "tolerations" }} ||
  object.spec.?{{ . }} != oldObject.spec.?{{ . }}
  {{- end }}
: {{ include "gpu-warden.cel.changesImage" . | indent 2 | trim }}
{{- end }}

{{/* The entries' conditions */}}

{{/* What /mutate can have something to say about. A queue's or a controller's bookkeeping is not sent. */}}
{{- define "gpu-warden.cel.isNewOrChanged" -}}
(request.operation == 'CREATE' || (request.resource.resource != 'pods'
  ? !has(object.spec) || object.?spec != oldObject.?spec
  : has(request.subResource) ||
    {{- include "gpu-warden.cel.changesAnnotations" . | nindent 4 }} || (
    {{- include "gpu-warden.cel.changesImageOrUndoesRepair" . | nindent 4 }}))) &&
{{ include "gpu-warden.cel.notMirrorPod" . }}
{{- end }}

{{- define "gpu-warden.cel.guarded.enforce" -}}
(request.operation == 'CREATE'
? {{ include "gpu-warden.cel.newPodNeedsSecondCall" . | indent 2 | trim }}
: request.?subResource.orValue('') == 'ephemeralcontainers'
? object.spec.?ephemeralContainers.orValue([]).exists(c,
    !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name) && (
      {{- include "gpu-warden.cel.podUsesBypass" . | nindent 6 }} ||
      {{- include "gpu-warden.cel.containerUsesBypass" . | nindent 6 }}))
: {{ include "gpu-warden.cel.changesGuardedAnnotation" (dict "root" . "mode" "enforce") | indent 2 | trim }} ||
  {{- include "gpu-warden.cel.changesImage" . | nindent 2 }} && (
    {{- include "gpu-warden.cel.asksForGpu" . | nindent 4 }} ||
    {{- include "gpu-warden.cel.podUsesBypass" . | nindent 4 }} ||
    {{- include "gpu-warden.cel.anyContainerUsesBypass" . | nindent 4 }})) &&
{{ include "gpu-warden.cel.notMirrorPod" . }}
{{- end }}

{{- define "gpu-warden.cel.guarded.strict" -}}
(request.operation == 'CREATE' || request.?subResource.orValue('') == 'ephemeralcontainers' ||
  {{- include "gpu-warden.cel.changesGuardedAnnotation" (dict "root" . "mode" "strict") | nindent 2 }} ||
  {{- include "gpu-warden.cel.changesImage" . | nindent 2 }}) &&
{{ include "gpu-warden.cel.notMirrorPod" . }}
{{- end }}

{{- define "gpu-warden.cel.guarded.warn" -}}
(request.operation == 'CREATE' ||
  {{- include "gpu-warden.cel.changesGuardedAnnotation" (dict "root" . "mode" "warn") | nindent 2 }}) &&
{{ include "gpu-warden.cel.notMirrorPod" . }}
{{- end }}

{{- define "gpu-warden.cel.setsModeLabel" -}}
{{- $label := (.Files.Get "tables.yaml" | fromYaml).cel.modeLabel -}}
request.operation == 'CREATE' || object.metadata.?labels[{{ $label }}] != oldObject.metadata.?labels[{{ $label }}]
{{- end }}
