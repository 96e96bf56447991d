# Written by `python -m deploy.generate`. Do not edit.
rules:
  newPods:
  - apiGroups: ['']
    resources: [pods]
    apiVersions: [v1]
    operations: [CREATE]
    scope: Namespaced
  podUpdates:
  - apiGroups: ['']
    resources: [pods, pods/ephemeralcontainers]
    apiVersions: [v1]
    operations: [UPDATE]
    scope: Namespaced
  workloads:
  - apiGroups: [apps]
    resources: [daemonsets, deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: ['']
    resources: [replicationcontrollers, replicationcontrollers/scale]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    scope: Namespaced
namespaces:
  warn:
  - key: gpu-warden.io/mode
    operator: In
    values: [warn]
  enforce:
  - {key: gpu-warden.io/mode, operator: Exists}
  - key: gpu-warden.io/mode
    operator: NotIn
    values: [warn, strict]
  strict:
  - key: gpu-warden.io/mode
    operator: In
    values: [strict]
access:
  scalable:
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: ['']
    resources: [replicationcontrollers]
    verbs: [get]
cel:
  gpuName: |-
    '(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'
  capability: |-
    '(?i)SYS_ADMIN|ALL'
  markerFolder: |-
    'nvidia-container-devices'
  hostPaths: |-
    ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run']
  choosesDevices: |-
    variable.name in ['NVIDIA_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS'] || variable.name.startsWith('DOCKER_RESOURCE_')
  isDeviceAnnotation: |-
    key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')
  grantAnnotations: |-
    ['gpu-fraction', 'gpu-memory']
  kaiAnnotations: |-
    ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name']
