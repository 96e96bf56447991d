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
  # The view of the cluster's GPUs, and of what may add or limit them.
  - apiGroups:
    - ""
    resources:
    - limitranges
    - nodes
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - karpenter.sh
    resources:
    - nodepools
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resourceNames:
    - cluster-autoscaler-status
    resources:
    - configmaps
    verbs:
    - list
    - watch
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
  # Findings. A repeat is counted in its Event's series.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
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
          - Warn
          - WARN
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
      - apiGroups:
        - argoproj.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - rollouts
        scope: Namespaced
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - cronjobs
        - jobs
        scope: Namespaced
      - apiGroups:
        - disaggregatedset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - disaggregatedsets
        scope: Namespaced
      - apiGroups:
        - jobset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - jobsets
        scope: Namespaced
      - apiGroups:
        - kubeflow.org
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - jaxjobs
        - mpijobs
        - notebooks
        - paddlejobs
        - pytorchjobs
        - tfjobs
        - xgboostjobs
        scope: Namespaced
      - apiGroups:
        - leaderworkerset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - leaderworkersets
        scope: Namespaced
      - apiGroups:
        - ray.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - rayclusters
        - raycronjobs
        - rayjobs
        - rayservices
        scope: Namespaced
      - apiGroups:
        - serving.kserve.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - inferenceservices
        - llminferenceservices
        scope: Namespaced
      - apiGroups:
        - trainer.kubeflow.org
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - trainingruntimes
        - trainjobs
        scope: Namespaced
    matchConditions:
      - name: everything
        expression: |-
          (request.operation == 'CREATE' || (request.resource.resource != 'pods'
            ? !has(object.spec) || object.?spec != oldObject.?spec
            : has(request.subResource) ||
              !('system:nodes' in request.userInfo.?groups.orValue([])) &&
              object.metadata.?annotations != oldObject.metadata.?annotations || (
              oldObject.metadata.?annotations['gpu-warden.io/replaced'].hasValue()
              ? object.spec.containers != oldObject.spec.containers ||
                object.spec.?initContainers != oldObject.spec.?initContainers ||
                object.spec.?nodeSelector != oldObject.spec.?nodeSelector ||
                object.spec.?affinity != oldObject.spec.?affinity ||
                object.spec.?tolerations != oldObject.spec.?tolerations
              : !has(request.subResource) &&
                (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
                (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)))) &&
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
  - name: gpu-pods.enforce.gpu-warden.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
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
          - Warn
          - WARN
          - strict
          - Strict
          - STRICT
          - "off"
          - "Off"
          - "OFF"
          - "false"
          - "False"
          - "FALSE"
          - disabled
          - Disabled
          - DISABLED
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
          - Warn
          - WARN
          - strict
          - Strict
          - STRICT
          - "off"
          - "Off"
          - "OFF"
          - "false"
          - "False"
          - "FALSE"
          - disabled
          - Disabled
          - DISABLED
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
      - apiGroups:
        - argoproj.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - rollouts
        scope: Namespaced
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - cronjobs
        - jobs
        scope: Namespaced
      - apiGroups:
        - disaggregatedset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - disaggregatedsets
        scope: Namespaced
      - apiGroups:
        - jobset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - jobsets
        scope: Namespaced
      - apiGroups:
        - kubeflow.org
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - jaxjobs
        - mpijobs
        - notebooks
        - paddlejobs
        - pytorchjobs
        - tfjobs
        - xgboostjobs
        scope: Namespaced
      - apiGroups:
        - leaderworkerset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - leaderworkersets
        scope: Namespaced
      - apiGroups:
        - ray.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - rayclusters
        - raycronjobs
        - rayjobs
        - rayservices
        scope: Namespaced
      - apiGroups:
        - serving.kserve.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - inferenceservices
        - llminferenceservices
        scope: Namespaced
      - apiGroups:
        - trainer.kubeflow.org
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - trainingruntimes
        - trainjobs
        scope: Namespaced
    matchConditions:
      - name: updates-and-workloads
        expression: |-
          (request.operation == 'CREATE' || (request.resource.resource != 'pods'
            ? !has(object.spec) || object.?spec != oldObject.?spec
            : has(request.subResource) ||
              !('system:nodes' in request.userInfo.?groups.orValue([])) &&
              object.metadata.?annotations != oldObject.metadata.?annotations || (
              oldObject.metadata.?annotations['gpu-warden.io/replaced'].hasValue()
              ? object.spec.containers != oldObject.spec.containers ||
                object.spec.?initContainers != oldObject.spec.?initContainers ||
                object.spec.?nodeSelector != oldObject.spec.?nodeSelector ||
                object.spec.?affinity != oldObject.spec.?affinity ||
                object.spec.?tolerations != oldObject.spec.?tolerations
              : !has(request.subResource) &&
                (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
                (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)))) &&
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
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
          - Strict
          - STRICT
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
      - name: new-pods
        expression: |-
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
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
          - Strict
          - STRICT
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
      - apiGroups:
        - argoproj.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - rollouts
        scope: Namespaced
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - cronjobs
        - jobs
        scope: Namespaced
      - apiGroups:
        - disaggregatedset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - disaggregatedsets
        scope: Namespaced
      - apiGroups:
        - jobset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - jobsets
        scope: Namespaced
      - apiGroups:
        - kubeflow.org
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - jaxjobs
        - mpijobs
        - notebooks
        - paddlejobs
        - pytorchjobs
        - tfjobs
        - xgboostjobs
        scope: Namespaced
      - apiGroups:
        - leaderworkerset.x-k8s.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - leaderworkersets
        scope: Namespaced
      - apiGroups:
        - ray.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - rayclusters
        - raycronjobs
        - rayjobs
        - rayservices
        scope: Namespaced
      - apiGroups:
        - serving.kserve.io
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - inferenceservices
        - llminferenceservices
        scope: Namespaced
      - apiGroups:
        - trainer.kubeflow.org
        apiVersions:
        - '*'
        operations:
        - CREATE
        - UPDATE
        resources:
        - trainingruntimes
        - trainjobs
        scope: Namespaced
    matchConditions:
      - name: updates-and-workloads
        expression: |-
          (request.operation == 'CREATE' || (request.resource.resource != 'pods'
            ? !has(object.spec) || object.?spec != oldObject.?spec
            : has(request.subResource) ||
              !('system:nodes' in request.userInfo.?groups.orValue([])) &&
              object.metadata.?annotations != oldObject.metadata.?annotations || (
              oldObject.metadata.?annotations['gpu-warden.io/replaced'].hasValue()
              ? object.spec.containers != oldObject.spec.containers ||
                object.spec.?initContainers != oldObject.spec.?initContainers ||
                object.spec.?nodeSelector != oldObject.spec.?nodeSelector ||
                object.spec.?affinity != oldObject.spec.?affinity ||
                object.spec.?tolerations != oldObject.spec.?tolerations
              : !has(request.subResource) &&
                (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
                (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)))) &&
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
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
          - Warn
          - WARN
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
        - pods/status
        scope: Namespaced
    matchConditions:
      - name: everything
        expression: |-
          (request.operation == 'CREATE' ||
            !('system:nodes' in request.userInfo.?groups.orValue([])) &&
            object.metadata.?annotations != oldObject.metadata.?annotations && (
              ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
              object.metadata.?annotations.orValue({}).exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
                (key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices'])) ||
              [object, oldObject].exists(pod, pod.metadata.?annotations.orValue({}).exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
                (key in ['hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-devices-allocated', 'hami.io/amd-devices-to-allocate', 'hami.io/amd-devices-allocated', 'hami.io/vgpu-mig-allocations', 'volcano.sh/devices-to-allocate', 'volcano.sh/vgpu-ids-new', 'volcano.sh/gpu-index', 'ALIYUN_COM_GPU_MEM_IDX', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'volcano.sh/vgpu-node', 'volcano.sh/bind-phase']))))) &&
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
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
          - Warn
          - WARN
          - strict
          - Strict
          - STRICT
          - "off"
          - "Off"
          - "OFF"
          - "false"
          - "False"
          - "FALSE"
          - disabled
          - Disabled
          - DISABLED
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
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods/status
        scope: Namespaced
    matchConditions:
      - name: guarded
        expression: |-
          (request.operation == 'CREATE'
          ? !object.metadata.?annotations['gpu-warden.io/changes'].hasValue() && (
              has(object.spec.resourceClaims) ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?requests.orValue({}).exists(name,
                name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
                  name.matches('(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*'))))) ||
            has(object.metadata.annotations) && object.metadata.annotations.exists(key,
              key in ['gpu-warden.io/notable', 'cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory', 'hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-devices-allocated', 'hami.io/amd-devices-to-allocate', 'hami.io/amd-devices-allocated', 'hami.io/vgpu-mig-allocations', 'volcano.sh/devices-to-allocate', 'volcano.sh/vgpu-ids-new', 'volcano.sh/gpu-index', 'ALIYUN_COM_GPU_MEM_IDX', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'volcano.sh/vgpu-node', 'volcano.sh/bind-phase'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']) ||
            has(object.spec.hostPID) ||
            has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.hostPath) &&
              [('/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')).replace('/var/run', '/run')
              ].exists(path, ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                path.startsWith(place) || place.startsWith(path)))) ||
            (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
              has(c.securityContext) && (
                c.securityContext.?privileged.orValue(false) ||
                c.securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL'))) ||
              has(c.volumeMounts) && c.volumeMounts.exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
              has(c.env) && c.env.exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES', 'AMD_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none'], 'AMD_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) || variable.name == 'NVIDIA_VISIBLE_DEVICES' && c.?resources.?requests['nvidia.com/gpu'].orValue('0') != '0' : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS', 'CUDA_DISABLE_CONTROL', 'CUDA_DEVICE_MEMORY_LIMIT', 'CUDA_DEVICE_SM_LIMIT', 'CUDA_DEVICE_MEMORY_SHARED_CACHE', 'CUDA_OVERSUBSCRIBE', 'ACTIVE_OOM_KILLER'] || variable.name.startsWith('DOCKER_RESOURCE_') || variable.name.startsWith('CUDA_DEVICE_MEMORY_LIMIT_') || variable.name.startsWith('CUDA_DEVICE_SM_LIMIT_')))
          : request.?subResource.orValue('') == 'ephemeralcontainers'
          ? object.spec.?ephemeralContainers.orValue([]).exists(c,
              !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name) && (
                has(object.metadata.annotations) && object.metadata.annotations.exists(key,
                  key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']) ||
                has(object.spec.hostPID) ||
                has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.hostPath) &&
                  [('/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')).replace('/var/run', '/run')
                  ].exists(path, ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                    path.startsWith(place) || place.startsWith(path)))) ||
                has(c.securityContext) && (
                  c.securityContext.?privileged.orValue(false) ||
                  c.securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL'))) ||
                has(c.volumeMounts) && c.volumeMounts.exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
                has(c.env) && c.env.exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES', 'AMD_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none'], 'AMD_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) || variable.name == 'NVIDIA_VISIBLE_DEVICES' && c.?resources.?requests['nvidia.com/gpu'].orValue('0') != '0' : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS', 'CUDA_DISABLE_CONTROL', 'CUDA_DEVICE_MEMORY_LIMIT', 'CUDA_DEVICE_SM_LIMIT', 'CUDA_DEVICE_MEMORY_SHARED_CACHE', 'CUDA_OVERSUBSCRIBE', 'ACTIVE_OOM_KILLER'] || variable.name.startsWith('DOCKER_RESOURCE_') || variable.name.startsWith('CUDA_DEVICE_MEMORY_LIMIT_') || variable.name.startsWith('CUDA_DEVICE_SM_LIMIT_'))))
          : !('system:nodes' in request.userInfo.?groups.orValue([])) &&
            object.metadata.?annotations != oldObject.metadata.?annotations && (
              ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
              object.metadata.?annotations.orValue({}).exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
                (key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']))) ||
            !has(request.subResource) &&
            (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
            (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image) && (
              has(object.spec.resourceClaims) ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?requests.orValue({}).exists(name,
                name.contains('/') && (name == 'nvidia.com/gpu' ? c.resources.requests[name] != '0' :
                  name.matches('(?i)^mig|^[0-9]g[.]|^deviceclass[.]resource[.]kubernetes[.]io/|g[-_./]*p[-_./]*u|n[-_./]*v[-_./]*i[-_./]*d[-_./]*i[-_./]*a|p[-_./]*r[-_./]*i[-_./]*o[-_./]*r[-_./]*i[-_./]*t[-_./]*y|^amd[.]com/spx_nps.*|^amd[.]com/dpx_nps.*|^amd[.]com/tpx_nps.*|^amd[.]com/qpx_nps.*|^amd[.]com/cpx_nps.*')))) ||
              has(object.metadata.annotations) && object.metadata.annotations.exists(key,
                key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']) ||
              has(object.spec.hostPID) ||
              has(object.spec.volumes) && object.spec.volumes.exists(volume, has(volume.hostPath) &&
                [('/' + volume.hostPath.path.split('/').filter(step, !(step in ['', '.'])).join('/')).replace('/var/run', '/run')
                ].exists(path, ['/dev/nvidia', '/dev/dri', '/dev/kfd', '/run/nvidia', '/etc/cdi', '/run/cdi', '/run/containerd', '/run/crio', '/run/docker.sock', '/run/cri-dockerd.sock', '/run/k3s/containerd', '/run/k0s/containerd.sock', '/var/snap/microk8s/common/run'].exists(place,
                  path.startsWith(place) || place.startsWith(path)))) ||
              (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
                has(c.securityContext) && (
                  c.securityContext.?privileged.orValue(false) ||
                  c.securityContext.?capabilities.?add.orValue([]).exists(name, name.matches('(?i)SYS_ADMIN|ALL'))) ||
                has(c.volumeMounts) && c.volumeMounts.exists(mount, mount.mountPath.contains('nvidia-container-devices')) ||
                has(c.env) && c.env.exists(variable, variable.name in ['NVIDIA_VISIBLE_DEVICES', 'AMD_VISIBLE_DEVICES'] ? !(variable.?value.orValue('') in {'NVIDIA_VISIBLE_DEVICES': ['void', 'none'], 'AMD_VISIBLE_DEVICES': ['void', 'none']}[variable.name]) || variable.name == 'NVIDIA_VISIBLE_DEVICES' && c.?resources.?requests['nvidia.com/gpu'].orValue('0') != '0' : variable.name in ['DOCKER_RESOURCE_GPU', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'NVIDIA_IMEX_CHANNELS', 'CUDA_DISABLE_CONTROL', 'CUDA_DEVICE_MEMORY_LIMIT', 'CUDA_DEVICE_SM_LIMIT', 'CUDA_DEVICE_MEMORY_SHARED_CACHE', 'CUDA_OVERSUBSCRIBE', 'ACTIVE_OOM_KILLER'] || variable.name.startsWith('DOCKER_RESOURCE_') || variable.name.startsWith('CUDA_DEVICE_MEMORY_LIMIT_') || variable.name.startsWith('CUDA_DEVICE_SM_LIMIT_'))))) &&
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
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
          - Strict
          - STRICT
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
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods/status
        scope: Namespaced
    matchConditions:
      - name: guarded
        expression: |-
          (request.operation == 'CREATE' || request.?subResource.orValue('') == 'ephemeralcontainers' ||
            !('system:nodes' in request.userInfo.?groups.orValue([])) &&
            object.metadata.?annotations != oldObject.metadata.?annotations && (
              ['gpu-fraction', 'gpu-memory', 'gpu-fraction-container-name'].exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key]) ||
              object.metadata.?annotations.orValue({}).exists(key,
                object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
                (key in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices', 'gpu-fraction', 'gpu-memory'] || key.split('/')[0] in ['cdi.k8s.io', 'nvidia.cdi.k8s.io', 'devices.nri.io', 'devices.noderesource.dev', 'cdi-devices.nri.io', 'cdi-devices.noderesource.dev', 'mounts.nri.io', 'mounts.noderesource.dev', 'devices.gke.io', 'devices.crio.io', 'io.kubernetes.cri-o.Devices']))) ||
            !has(request.subResource) &&
            (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
            (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)) &&
          !('system:nodes' in request.userInfo.?groups.orValue([]) &&
            object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue())
  - name: mode-label.enforce.gpu-warden.io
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
          - Warn
          - WARN
          - enforce
          - Enforce
          - ENFORCE
          - strict
          - Strict
          - STRICT
          - "off"
          - "Off"
          - "OFF"
          - "false"
          - "False"
          - "FALSE"
          - disabled
          - Disabled
          - DISABLED
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - CREATE
        - UPDATE
        resources:
        - namespaces
        scope: Cluster
    matchConditions:
      - name: mode-label
        expression: |-
          request.operation == 'CREATE' || object.metadata.?labels['gpu-warden.io/mode'] != oldObject.metadata.?labels['gpu-warden.io/mode']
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
          - Warn
          - WARN
          - strict
          - Strict
          - STRICT
          - "off"
          - "Off"
          - "OFF"
          - "false"
          - "False"
          - "FALSE"
          - disabled
          - Disabled
          - DISABLED
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods/status
        scope: Namespaced
    matchConditions:
      - name: unguarded
        expression: |-
          !('system:nodes' in request.userInfo.?groups.orValue([])) &&
          object.metadata.?annotations != oldObject.metadata.?annotations &&
          [object, oldObject].exists(pod, pod.metadata.?annotations.orValue({}).exists(key,
            object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
            (key in ['hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-devices-allocated', 'hami.io/amd-devices-to-allocate', 'hami.io/amd-devices-allocated', 'hami.io/vgpu-mig-allocations', 'volcano.sh/devices-to-allocate', 'volcano.sh/vgpu-ids-new', 'volcano.sh/gpu-index', 'ALIYUN_COM_GPU_MEM_IDX', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'volcano.sh/vgpu-node', 'volcano.sh/bind-phase'])))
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
          - Strict
          - STRICT
    rules:
      - apiGroups:
        - ""
        apiVersions:
        - v1
        operations:
        - UPDATE
        resources:
        - pods/status
        scope: Namespaced
    matchConditions:
      - name: unguarded
        expression: |-
          !('system:nodes' in request.userInfo.?groups.orValue([])) &&
          object.metadata.?annotations != oldObject.metadata.?annotations &&
          [object, oldObject].exists(pod, pod.metadata.?annotations.orValue({}).exists(key,
            object.metadata.?annotations[key] != oldObject.metadata.?annotations[key] &&
            (key in ['hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-devices-allocated', 'hami.io/amd-devices-to-allocate', 'hami.io/amd-devices-allocated', 'hami.io/vgpu-mig-allocations', 'volcano.sh/devices-to-allocate', 'volcano.sh/vgpu-ids-new', 'volcano.sh/gpu-index', 'ALIYUN_COM_GPU_MEM_IDX', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'volcano.sh/vgpu-node', 'volcano.sh/bind-phase'])))
