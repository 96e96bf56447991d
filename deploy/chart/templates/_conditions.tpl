{{/*
CEL for the matchConditions. It must be true of every request that /validate can deny, so a rule
that denies something new needs a line here. tests/cluster/test_match_conditions.py compares the two.
*/}}

{{/* Anyone can write the annotation, so it counts only when a kubelet asks. */}}
{{- define "gpu-warden.cel.notMirrorPod" -}}
!(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
  object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
{{- end }}

{{- define "gpu-warden.cel.containers" -}}
(object.spec.containers + object.spec.?initContainers.orValue([]))
{{- end }}

{{/* Of container c. The API server has copied its limits into its requests by now. */}}
{{- define "gpu-warden.cel.containerAsksForGpu" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
{{- $added := list }}
{{- range .Values.policy.resources }}{{ $added = append $added .name }}{{ end -}}
c.?resources.?requests.orValue({}).exists(name,
  name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
    {{ with $added }}name in {{ toJson . }} || {{ end }}name.matches({{ $cel.gpuName }})))
{{- end }}

{{/* Of container c. */}}
{{- define "gpu-warden.cel.containerUsesBypass" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
c.?securityContext.?privileged.orValue(false) ||
c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches({{ $cel.capability }})) ||
c.?volumeMounts.orValue([]).exists(mount, mount.mountPath.contains({{ $cel.markerFolder }})) ||
c.?env.orValue([]).exists(variable, {{ $cel.choosesDevices }})
{{- /* The one rule for Pods with neither a GPU nor a bypass that a policy can raise to a denial. */}}
{{- range .Values.policy.severities }}
{{- if and (eq (toString .rule) "typographic-dash") (eq (toString .severity) "deny") }} ||
(c.?command.orValue([]) + c.?args.orValue([])).exists(word, word.matches('[\u2010-\u2015\u2212]'))
{{- end }}
{{- end }}
{{- end }}

{{/* Of the annotation key. */}}
{{- define "gpu-warden.cel.isGrantAnnotation" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
key in {{ $cel.grantAnnotations }}
{{- end }}

{{- define "gpu-warden.cel.isGuardedAnnotation" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
key in {{ $cel.grantAnnotations }} || {{ $cel.isDeviceAnnotation }}
{{- end }}

{{/* An annotation, hostPID, or a hostPath at, in or above a place that leads to the GPUs. */}}
{{- define "gpu-warden.cel.podUsesBypass" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
object.metadata.?annotations.orValue({}).exists(key,
  {{- include "gpu-warden.cel.isGuardedAnnotation" . | nindent 2 }}) ||
object.spec.?hostPID.orValue(false) ||
object.spec.?volumes.orValue([]).exists(volume, has(volume.hostPath) &&
  ['/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')].exists(path,
    {{ $cel.hostPaths }}.exists(place,
      path.replace('/var/run', '/run').startsWith(place) || place.startsWith(path.replace('/var/run', '/run')))))
{{- end }}

{{- define "gpu-warden.cel.asksForGpu" -}}
has(object.spec.resourceClaims) ||
object.metadata.?annotations.orValue({}).exists(key, {{ include "gpu-warden.cel.isGrantAnnotation" . }}) ||
object.spec.containers != null && {{ include "gpu-warden.cel.containers" . }}.exists(c,
  {{- include "gpu-warden.cel.containerAsksForGpu" . | nindent 2 }})
{{- end }}

{{- define "gpu-warden.cel.asksForGpuOrUsesBypass" -}}
has(object.spec.resourceClaims) ||
{{ include "gpu-warden.cel.podUsesBypass" . }} ||
{{ include "gpu-warden.cel.containers" . }}.exists(c,
  {{- include "gpu-warden.cel.containerAsksForGpu" . | nindent 2 }} ||
  {{- include "gpu-warden.cel.containerUsesBypass" . | nindent 2 }})
{{- end }}

{{/*
The API server reinvokes only an entry that it has called before. When a later webhook gives a GPU to
a Pod that came without one, the void that we set shows that this is still the entry to call.
*/}}
{{- define "gpu-warden.cel.hasVoid" -}}
object.spec.containers.exists(c, c.?env.orValue([]).exists(variable,
  variable.name == 'NVIDIA_VISIBLE_DEVICES' && variable.?value.orValue('') in ['void', 'none']))
{{- end }}

{{/* Removing one of KAI's counts too: its container then holds a device variable without a grant. */}}
{{- define "gpu-warden.cel.changesGuardedAnnotation" -}}
{{- $cel := (.Files.Get "tables.yaml" | fromYaml).cel -}}
{{ $cel.kaiAnnotations }}.exists(key,
  object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
object.metadata.?annotations.orValue({}).exists(key,
  ({{ include "gpu-warden.cel.isGuardedAnnotation" . | indent 2 | trim }}) &&
  oldObject.metadata.?annotations[key] != object.metadata.?annotations[key])
{{- end }}

{{/* A new image may end an image exemption. */}}
{{- define "gpu-warden.cel.changesImage" -}}
{{ include "gpu-warden.cel.containers" . }}.map(c, c.image) !=
{{ include "gpu-warden.cel.containers" . | replace "object." "oldObject." }}.map(c, c.image)
{{- end }}

{{/* The requests that wait for /validate, by mode. */}}
{{- define "gpu-warden.cel.guarded.enforce" -}}
request.?subResource.orValue('') == 'ephemeralcontainers'
? object.spec.?ephemeralContainers.orValue([]).exists(c,
    !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name) && (
      {{- include "gpu-warden.cel.podUsesBypass" . | nindent 6 }} ||
      {{- include "gpu-warden.cel.containerUsesBypass" . | nindent 6 }}))
: request.operation == 'UPDATE' && (
    {{- include "gpu-warden.cel.changesGuardedAnnotation" . | nindent 4 }}) ||
  (request.operation == 'CREATE' ||
    {{- include "gpu-warden.cel.changesImage" . | nindent 4 }}) && (
    {{- include "gpu-warden.cel.asksForGpuOrUsesBypass" . | nindent 4 }})
{{- end }}

{{- define "gpu-warden.cel.guarded.strict" -}}
request.operation == 'CREATE' ||
request.?subResource.orValue('') == 'ephemeralcontainers' ||
{{ include "gpu-warden.cel.changesGuardedAnnotation" . }} ||
{{ include "gpu-warden.cel.changesImage" . }}
{{- end }}
