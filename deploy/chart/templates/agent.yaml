{{- if (.Values.agent).enabled }}
{{- $agent := .Values.agent }}
{{- if not $agent.nodeSelector }}
{{- fail "the agent cannot start on a node without NVIDIA's runtime; set agent.nodeSelector to a label of your GPU nodes" }}
{{- end }}
{{- $name := print (include "gpu-warden.name" .) "-agent" }}
{{- $policy := (include (print .Template.BasePath "/policy.yaml") . | fromYaml).data }}
{{- $podSettings := include "gpu-warden.podSettings" . | fromYaml }}
{{- $_ := set $podSettings.securityContext "runAsNonRoot" false }}
{{- $_ := set $podSettings.securityContext "runAsUser" 0 }}
{{- if not $agent.namespace }}
# Its own namespace, so that the webhook's can enforce Pod Security "restricted".
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "gpu-warden.agentNamespace" . }}
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
{{- end }}
---
# For the policy's exemptions. A Pod can mount only a ConfigMap of its own namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpu-warden.agentMetadata" . | nindent 2 }}
data:
  {{- toYaml $policy | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "gpu-warden.agentMetadata" . | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  selector:
    matchLabels:
      {{- include "gpu-warden.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        {{- include "gpu-warden.selector" . | nindent 8 }}
        app.kubernetes.io/component: agent
      annotations:
        # The agent reads the policy once, so a change restarts it.
        checksum/policy: {{ toYaml $policy | sha256sum }}
        {{- with $agent.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The driver lists only the processes of the caller's PID namespace, and the kubelet's socket is root's.
      hostPID: true
      {{- toYaml $podSettings | nindent 6 }}
      {{- include "gpu-warden.nodePlacement" $agent | nindent 6 }}
      containers:
        - name: agent
          {{- include "gpu-warden.nodeContainerSettings" (list . $agent) | nindent 10 }}
          args:
            - agent
            - --node=$(NODE_NAME)
            - --pod-uid=$(POD_UID)
            - --interval={{ int $agent.intervalSeconds }}
            - --idle-after={{ int $agent.idleAfterSeconds }}
            - --metrics-port={{ int .Values.metricsPort }}
            - --policy=/etc/gpu-warden/policy/policy.yaml
            - --host-root=/host
            {{- range $agent.kubeletRoots }}
            - {{ print "--kubelet-root=" . | quote }}
            {{- end }}
          env:
            {{- include "gpu-warden.nodeEnv" $agent | nindent 12 }}
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          ports:
            - {name: metrics, containerPort: {{ int .Values.metricsPort }}}
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/gpu-warden/policy, readOnly: true}
            {{- range $index, $root := $agent.kubeletRoots }}
            - name: kubelet-{{ $index }}
              mountPath: {{ printf "/host%s/pod-resources" $root | clean | quote }}
              readOnly: true
            {{- end }}
            {{- if $agent.hostDriverDir }}
            {{- include "gpu-warden.driverMounts" . | nindent 12 }}
            {{- end }}
      volumes:
        - name: policy
          configMap:
            name: {{ $name }}
        {{- /* The folder, as a restarted kubelet makes a new socket. Its parent holds every Pod's Secrets. */}}
        {{- range $index, $root := $agent.kubeletRoots }}
        - name: kubelet-{{ $index }}
          hostPath:
            path: {{ print $root "/pod-resources" | clean | quote }}
            type: DirectoryOrCreate
        {{- end }}
        {{- if $agent.hostDriverDir }}
        {{- include "gpu-warden.driverVolumes" $agent | nindent 8 }}
        {{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gpu-warden.agentMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gpu-warden.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ int .Values.metricsPort }}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "gpu-warden.agentMetadata" $ | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "gpu-warden.selector" $ | nindent 6 }}
      app.kubernetes.io/component: agent
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
{{- end }}
{{- end }}
{{- end }}
