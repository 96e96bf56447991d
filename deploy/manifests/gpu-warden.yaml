# Rendered from deploy/chart by render.sh. Do not edit.
---
# Source: gpu-warden/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
spec:
  # Neither a lone replica nor a broken one may hold up a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-warden
      app.kubernetes.io/instance: "gpu-warden"
      app.kubernetes.io/component: webhook

---
# Source: gpu-warden/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
---
# Source: gpu-warden/templates/certificate.yaml
# The replicas fill it. With no data here an upgrade keeps theirs, and an uninstall still removes it.
apiVersion: v1
kind: Secret
metadata:
  name: gpu-warden-tls
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
type: Opaque

---
# Source: gpu-warden/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
data:
  policy.yaml: |
    apiVersion: gpu-warden.io/v1
    initStep:
      image: "localhost/gpu-warden:0.1.0"
      imagePullPolicy: IfNotPresent
      imagePullSecrets: []

---
# Source: gpu-warden/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-warden
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
rules:
  # The view of the cluster's GPUs.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  # Whether an autoscaler may add nodes.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
  # Whether a claim is for a GPU.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates]
    verbs: [get]
  # A request to scale carries no Pod template.
  - apiGroups:
    - apps
    resources:
    - deployments
    - replicasets
    - statefulsets
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - replicationcontrollers
    verbs:
    - get
  # GPU indices in app configs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [gpu-warden]
    verbs: [get, watch, patch]
---
# Source: gpu-warden/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-warden
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-warden}
subjects:
  - kind: ServiceAccount
    name: gpu-warden
    namespace: "gpu-warden"
---
# Source: gpu-warden/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
rules:
  # The Secret is created by server-side apply, which RBAC can limit by name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [gpu-warden-tls]
    verbs: [get, watch, patch, create]
---
# Source: gpu-warden/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-warden}
subjects:
  - kind: ServiceAccount
    name: gpu-warden
    namespace: "gpu-warden"

---
# Source: gpu-warden/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/component: webhook
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: metrics

---
# Source: gpu-warden/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-warden
  namespace: "gpu-warden"
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  revisionHistoryLimit: 3
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-warden
      app.kubernetes.io/instance: "gpu-warden"
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: gpu-warden
        app.kubernetes.io/name: gpu-warden
    spec:
      serviceAccountName: gpu-warden
      terminationGracePeriodSeconds: 25
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gpu-warden
              app.kubernetes.io/instance: "gpu-warden"
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          image: "localhost/gpu-warden:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - serve
            - --port=8443
            - --metrics-port=8080
            - --policy=/etc/gpu-warden/policy/policy.yaml
            - --namespace=gpu-warden
            - --service=gpu-warden
            - --mutating-config=gpu-warden
            - --validating-config=gpu-warden
            - --tls-secret=gpu-warden-tls
            - --config-maps=all
            - --log-level=info
            - --drain-seconds=5
          ports:
            - name: https
              containerPort: 8443
            - name: metrics
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 128Mi
          # Whole folders, as a subPath would never see an update.
          volumeMounts:
            - {name: policy, mountPath: /etc/gpu-warden/policy, readOnly: true}
      volumes:
        - name: policy
          configMap:
            name: gpu-warden

---
# Source: gpu-warden/templates/mutating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: gpu-warden
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # AKS would add to the namespace selectors, which Helm and Argo CD then see as a conflict.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: everything.warn.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /mutate/warn
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: In
          values:
          - warn
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
      - apiGroups:
        - apps
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - daemonsets
        - deployments
        - deployments/scale
        - replicasets
        - replicasets/scale
        - statefulsets
        - statefulsets/scale
        scope: Namespaced
      - apiGroups:
        - batch
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - cronjobs
        - jobs
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - replicationcontrollers
        - replicationcontrollers/scale
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
  - name: other-pods.enforce.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /mutate/enforce
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: Exists
        - key: gpu-warden.io/mode
          operator: NotIn
          values:
          - warn
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
      - name: other-pods
        expression: |-
          !(has(object.spec.resourceClaims) ||
          object.metadata.?annotations.orValue({}).exists(key, key in ['gpu-fraction', 'gpu-memory']) ||
          object.spec.containers != null && (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
            c.?resources.?requests.orValue({}).exists(name,
              name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
                name.matches('(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'))))) ||
          object.spec.containers.exists(c, c.?env.orValue([]).exists(variable,
            variable.name == 'NVIDIA_VISIBLE_DEVICES' && variable.?value.orValue('') in ['void', 'none']))
  - name: gpu-pods.enforce.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /mutate/enforce
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: Exists
        - key: gpu-warden.io/mode
          operator: NotIn
          values:
          - warn
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
      - name: gpu-pods
        expression: |-
          has(object.spec.resourceClaims) ||
          object.metadata.?annotations.orValue({}).exists(key, key in ['gpu-fraction', 'gpu-memory']) ||
          object.spec.containers != null && (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
            c.?resources.?requests.orValue({}).exists(name,
              name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
                name.matches('(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'))))
  - name: updates-and-workloads.enforce.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /mutate/enforce
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: Exists
        - key: gpu-warden.io/mode
          operator: NotIn
          values:
          - warn
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
      - apiGroups:
        - apps
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - daemonsets
        - deployments
        - deployments/scale
        - replicasets
        - replicasets/scale
        - statefulsets
        - statefulsets/scale
        scope: Namespaced
      - apiGroups:
        - batch
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - cronjobs
        - jobs
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - replicationcontrollers
        - replicationcontrollers/scale
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
  - name: new-pods.strict.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /mutate/strict
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: In
          values:
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
  - name: updates-and-workloads.strict.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /mutate/strict
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: In
          values:
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
      - apiGroups:
        - apps
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - daemonsets
        - deployments
        - deployments/scale
        - replicasets
        - replicasets/scale
        - statefulsets
        - statefulsets/scale
        scope: Namespaced
      - apiGroups:
        - batch
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - cronjobs
        - jobs
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - replicationcontrollers
        - replicationcontrollers/scale
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())

---
# Source: gpu-warden/templates/validating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gpu-warden
  labels:
    app.kubernetes.io/name: gpu-warden
    app.kubernetes.io/instance: "gpu-warden"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # AKS would add to the namespace selectors, which Helm and Argo CD then see as a conflict.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: everything.warn.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /validate/warn
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: In
          values:
          - warn
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
  - name: guarded.enforce.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /validate/enforce
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: Exists
        - key: gpu-warden.io/mode
          operator: NotIn
          values:
          - warn
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
      - name: guarded
        expression: |-
          request.?subResource.orValue('') == 'ephemeralcontainers'
          ? object.spec.?ephemeralContainers.orValue([]).exists(c,
              !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name) && (
                object.metadata.?annotations.orValue({}).exists(key,
                  key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) ||
                object.spec.?hostPID.orValue(false) ||
                object.spec.?volumes.orValue([]).exists(volume, has(volume.hostPath) &&
                  ['/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')].exists(path,
                    ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                      path.replace('/var/run', '/run').startsWith(place) || place.startsWith(path.replace('/var/run', '/run'))))) ||
                c.?securityContext.?privileged.orValue(false) ||
                c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL')) ||
                c.?volumeMounts.orValue([]).exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
                c.?env.orValue([]).exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS'] || variable.name.startsWith('DOCKER_RESOURCE_'))))
          : request.operation == 'UPDATE' && (
              ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
              object.metadata.?annotations.orValue({}).exists(key,
                (key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) &&
                oldObject.metadata.?annotations[key] != object.metadata.?annotations[key])) ||
            (request.operation == 'CREATE' ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
              (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)) && (
              has(object.spec.resourceClaims) ||
              object.metadata.?annotations.orValue({}).exists(key,
                key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) ||
              object.spec.?hostPID.orValue(false) ||
              object.spec.?volumes.orValue([]).exists(volume, has(volume.hostPath) &&
                ['/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')].exists(path,
                  ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                    path.replace('/var/run', '/run').startsWith(place) || place.startsWith(path.replace('/var/run', '/run'))))) ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
                c.?resources.?requests.orValue({}).exists(name,
                  name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
                    name.matches('(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'))) ||
                c.?securityContext.?privileged.orValue(false) ||
                c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL')) ||
                c.?volumeMounts.orValue([]).exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
                c.?env.orValue([]).exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS'] || variable.name.startsWith('DOCKER_RESOURCE_'))))
  - name: unguarded.enforce.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /validate/enforce
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: Exists
        - key: gpu-warden.io/mode
          operator: NotIn
          values:
          - warn
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
      - name: unguarded
        expression: |-
          !(request.?subResource.orValue('') == 'ephemeralcontainers'
          ? object.spec.?ephemeralContainers.orValue([]).exists(c,
              !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name) && (
                object.metadata.?annotations.orValue({}).exists(key,
                  key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) ||
                object.spec.?hostPID.orValue(false) ||
                object.spec.?volumes.orValue([]).exists(volume, has(volume.hostPath) &&
                  ['/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')].exists(path,
                    ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                      path.replace('/var/run', '/run').startsWith(place) || place.startsWith(path.replace('/var/run', '/run'))))) ||
                c.?securityContext.?privileged.orValue(false) ||
                c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL')) ||
                c.?volumeMounts.orValue([]).exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
                c.?env.orValue([]).exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS'] || variable.name.startsWith('DOCKER_RESOURCE_'))))
          : request.operation == 'UPDATE' && (
              ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
              object.metadata.?annotations.orValue({}).exists(key,
                (key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) &&
                oldObject.metadata.?annotations[key] != object.metadata.?annotations[key])) ||
            (request.operation == 'CREATE' ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
              (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)) && (
              has(object.spec.resourceClaims) ||
              object.metadata.?annotations.orValue({}).exists(key,
                key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) ||
              object.spec.?hostPID.orValue(false) ||
              object.spec.?volumes.orValue([]).exists(volume, has(volume.hostPath) &&
                ['/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')].exists(path,
                  ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                    path.replace('/var/run', '/run').startsWith(place) || place.startsWith(path.replace('/var/run', '/run'))))) ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
                c.?resources.?requests.orValue({}).exists(name,
                  name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
                    name.matches('(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'))) ||
                c.?securityContext.?privileged.orValue(false) ||
                c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL')) ||
                c.?volumeMounts.orValue([]).exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
                c.?env.orValue([]).exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS'] || variable.name.startsWith('DOCKER_RESOURCE_')))))
  - name: guarded.strict.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /validate/strict
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: In
          values:
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
      - name: guarded
        expression: |-
          request.operation == 'CREATE' ||
          request.?subResource.orValue('') == 'ephemeralcontainers' ||
          ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
            object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
          object.metadata.?annotations.orValue({}).exists(key,
            (key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) &&
            oldObject.metadata.?annotations[key] != object.metadata.?annotations[key]) ||
          (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
          (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)
  - name: unguarded.strict.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        name: gpu-warden
        namespace: "gpu-warden"
        port: 443
        path: /validate/strict
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","gpu-warden"]
        - key: gpu-warden.io/mode
          operator: In
          values:
          - strict
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        resources:
        - pods
        scope: Namespaced
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods
        - pods/ephemeralcontainers
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.?groups.orValue([]).exists(g, g == 'system:nodes') &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
      - name: unguarded
        expression: |-
          !(request.operation == 'CREATE' ||
          request.?subResource.orValue('') == 'ephemeralcontainers' ||
          ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
            object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
          object.metadata.?annotations.orValue({}).exists(key,
            (key in ['gpu-fraction', 'gpu-memory'] || key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'io.kubernetes.cri-o.Devices'] || key.startsWith('cdi.k8s.io/') || key.startsWith('nvidia.cdi.k8s.io/') || key.startsWith('devices.nri.io/') || key.startsWith('devices.noderesource.dev/') || key.startsWith('cdi-devices.nri.io/') || key.startsWith('cdi-devices.noderesource.dev/') || key.startsWith('mounts.nri.io/') || key.startsWith('mounts.noderesource.dev/') || key.startsWith('devices.gke.io/') || key.startsWith('io.kubernetes.cri-o.Devices/')) &&
            oldObject.metadata.?annotations[key] != object.metadata.?annotations[key]) ||
          (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
          (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image))
