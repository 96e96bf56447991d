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
  podStatus:
  - apiGroups: ['']
    resources: [pods/status]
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
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs, jobs]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [disaggregatedset.x-k8s.io]
    resources: [disaggregatedsets]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [ray.io]
    resources: [rayclusters, raycronjobs, rayjobs, rayservices]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices, llminferenceservices]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes, trainjobs]
    apiVersions: ['*']
    operations: [CREATE, UPDATE]
    scope: Namespaced
  namespaces:
  - apiGroups: ['']
    resources: [namespaces]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    scope: Cluster
namespaces:
  warn:
  - key: gpu-warden.io/mode
    operator: In
    values: [warn, Warn, WARN]
  enforce:
  - {key: gpu-warden.io/mode, operator: Exists}
  - key: gpu-warden.io/mode
    operator: NotIn
    values: [warn, Warn, WARN, strict, Strict, STRICT, 'off', 'Off', 'OFF', 'false', 'False', 'FALSE', disabled,
      Disabled, DISABLED]
  strict:
  - key: gpu-warden.io/mode
    operator: In
    values: [strict, Strict, STRICT]
  unknown:
  - {key: gpu-warden.io/mode, operator: Exists}
  - key: gpu-warden.io/mode
    operator: NotIn
    values: [warn, Warn, WARN, enforce, Enforce, ENFORCE, strict, Strict, STRICT, 'off', 'Off', 'OFF', 'false',
      'False', 'FALSE', disabled, Disabled, DISABLED]
neverChecked: kube-system
access:
  scalable:
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: ['']
    resources: [replicationcontrollers]
    verbs: [get]
  fleet:
  - apiGroups: ['']
    resources: [limitranges, nodes, resourcequotas]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
cel:
  gpuName: |-
    '(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'
  capability: |-
    '(?i)SYS_ADMIN|ALL'
  markerFolder: |-
    'nvidia-container-devices'
  hostPaths: |-
    ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run']
  isGuardedVariable: |-
    variable.name in ['NVIDIA_VISIBLE_DEVICES', 'AMD_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none'], 'AMD_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) || variable.name == 'NVIDIA_VISIBLE_DEVICES' && c.?resources.?requests['nvidia.com/gpu'].orValue('0') != '0' : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS', 'CUDA_DISABLE_CONTROL', 'CUDA_DEVICE_MEMORY_LIMIT', 'CUDA_DEVICE_SM_LIMIT', 'CUDA_DEVICE_MEMORY_SHARED_CACHE', 'CUDA_OVERSUBSCRIBE', 'ACTIVE_OOM_KILLER'] || variable.name.startsWith('DOCKER_RESOURCE_') || variable.name.startsWith('CUDA_DEVICE_MEMORY_LIMIT_') || variable.name.startsWith('CUDA_DEVICE_SM_LIMIT_')
  grantsDevices: |-
    key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']
  isAllocation: |-
    key in ['hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-devices-allocated', 'hami.io/amd-devices-to-allocate', 'hami.io/amd-devices-allocated', 'hami.io/vgpu-mig-allocations', 'volcano.sh/devices-to-allocate', 'volcano.sh/vgpu-ids-new', 'volcano.sh/gpu-index', 'ALIYUN_COM_GPU_MEM_IDX', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'volcano.sh/vgpu-node', 'volcano.sh/bind-phase']
  needsSecondCall: |-
    key in ['gpu-warden.io/notable', 'cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory', 'hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-devices-allocated', 'hami.io/amd-devices-to-allocate', 'hami.io/amd-devices-allocated', 'hami.io/vgpu-mig-allocations', 'volcano.sh/devices-to-allocate', 'volcano.sh/vgpu-ids-new', 'volcano.sh/gpu-index', 'ALIYUN_COM_GPU_MEM_IDX', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'volcano.sh/vgpu-node', 'volcano.sh/bind-phase'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']
  kaiAnnotations: |-
    ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name']
  modeLabel: |-
    'gpu-warden.io/mode'
  changes: |-
    'gpu-warden.io/changes'
  replaced: |-
    'gpu-warden.io/replaced'
