{{- if .Values.probe.enabled }}
{{- $name := print (include "gpu-warden.name" .) "-probe" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Values.probe.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "gpu-warden.labels" . | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  selector:
    matchLabels:
      {{- include "gpu-warden.selector" . | nindent 6 }}
      app.kubernetes.io/component: probe
  template:
    metadata:
      labels:
        {{- include "gpu-warden.selector" . | nindent 8 }}
        app.kubernetes.io/component: probe
      {{- with .Values.probe.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "gpu-warden.podSettings" . | nindent 6 }}
      {{- include "gpu-warden.nodePlacement" .Values.probe | nindent 6 }}
      containers:
        - name: probe
          {{- include "gpu-warden.nodeContainerSettings" (list . .Values.probe) | nindent 10 }}
          args: [probe, --publish, --node=$(NODE_NAME)]
          env:
            {{- include "gpu-warden.nodeEnv" .Values.probe | nindent 12 }}
          resources:
            {{- toYaml .Values.probe.resources | nindent 12 }}
      {{- if .Values.probe.hostDriverDir }}
          volumeMounts:
            {{- include "gpu-warden.driverMounts" . | nindent 12 }}
      volumes:
        {{- include "gpu-warden.driverVolumes" .Values.probe | nindent 8 }}
      {{- end }}
{{- end }}
