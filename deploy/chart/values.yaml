# docs/install.md shows how to install. values.schema.json refuses a key that is not here.

image:
  # No image is published: build the Dockerfile, push it to your registry and name it here.
  repository: localhost/gpu-warden
  # Empty for the chart's appVersion.
  tag: ""
  # sha256:...; wins over the tag.
  digest: ""
  # For the replicas and the init step.
  pullPolicy: IfNotPresent
  # Names of Secrets. The init step runs this image too, so each labelled namespace needs them as well.
  pullSecrets: []

# The policy file, without its apiVersion (docs/policy.md). initStep defaults to the image above.
policy: {}

webhooks:
  # false lets every Pod through unchecked while no replica answers.
  failClosed: true
  # Never checked, whatever their label. kube-system and the release's own namespace never are either.
  excludeNamespaces: []
  # How long the API server waits for one call: for requests that are refused without an answer, and for
  # those that go on without one.
  failClosedTimeoutSeconds: 5
  failOpenTimeoutSeconds: 3
  # Custom kinds to check at apply, beyond those in tables.yaml: {apiGroups: [example.com], resources: [trainings]}.
  # An entry may also have apiVersions.
  extraWorkloads: []

tls:
  # self-managed, cert-manager or secret (docs/certificates.md).
  source: self-managed
  # For cert-manager: {name, kind, group}. Empty for a CA of the release's own.
  issuerRef: {}
  # For secret: a kubernetes.io/tls Secret for SERVICE.NAMESPACE.svc, and the PEM of the CA that signed it.
  secretName: ""
  caBundle: ""
  clientAuth:
    # A ConfigMap in the release's namespace. If set, reviews need a client certificate from the CA in it.
    caConfigMap: ""
    caKey: ca.crt
    # Common names to accept. Empty for any.
    names: []

configMaps:
  # Where app configs may be read: all, namespaces (those listed below, which must exist) or none.
  read: all
  namespaces: []

# What `explain`, `capacity`, `top` and `audit` read beyond a user's own namespace.
explainRole:
  enabled: false
  # Who gets it, as in a RoleBinding: {kind: Group, name: gpu-users}.
  subjects: []
  # Lets them see who holds the GPUs, and with that every tenant's Pod specs.
  allPods: false

# Record findings as Events.
events: true
# warning leaves out the line for each review; debug adds failed handshakes.
logLevel: info
# How long a stopping replica keeps answering, while it leaves the Service.
drainSeconds: 5

replicas: 2
# The control plane must be able to reach this port on the Pods.
port: 8443
# Metrics and health probes, over HTTP.
metricsPort: 8080
service:
  port: 443
# For a control plane that cannot reach Pod addresses. It needs a node for each replica, and a namespace
# whose Pod Security level is "privileged".
hostNetwork: false

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  # No CPU limit: throttling would delay every Pod that waits for an answer.
  limits:
    memory: 256Mi
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty to spread over nodes where there are several.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
# Lets a drain take one replica at a time.
podDisruptionBudget:
  enabled: true

# Allows ingress to the two ports only.
networkPolicy:
  enabled: false
  # NetworkPolicy peers. An empty list allows any source on that port.
  webhookFrom: []
  metricsFrom: []

# Scraping, alerts and the dashboard (docs/operations.md).
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# Publishes each node's GPUs on its Node, for clusters without GPU feature discovery (docs/agent.md).
probe:
  enabled: false
  # An existing namespace. Empty for the release's.
  namespace: ""
  # Lets it list MIG instances, which takes SYS_ADMIN. Pod Security "baseline" forbids that, so set a namespace too.
  mig: false
  # For GKE and OpenShift (docs/agent.md#platforms).
  privileged: false
  # Where no NVIDIA runtime mounts the driver: the node's folder that holds its lib64. Needs privileged.
  hostDriverDir: ""
  podAnnotations: {}
  # Empty where NVIDIA's runtime is the default.
  runtimeClassName: nvidia
  # Required: a label that only GPU nodes have.
  nodeSelector: {}
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
  resources:
    requests:
      cpu: 10m
      memory: 96Mi
    limits:
      memory: 192Mi

# Reports Pods on a GPU that they were not granted, and idle grants (docs/agent.md). It does the probe's job too.
agent:
  enabled: false
  # An existing namespace that allows hostPID and hostPath. If empty, the chart makes one, gpu-warden-agent.
  namespace: ""
  # Empty where NVIDIA's runtime is the default.
  runtimeClassName: nvidia
  # Required: a label that only GPU nodes have.
  nodeSelector: {}
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
  podAnnotations: {}
  # Lets it see into MIG cards, which takes SYS_ADMIN.
  mig: false
  # For GKE and OpenShift (docs/agent.md#platforms).
  privileged: false
  # Where no NVIDIA runtime mounts the driver: the node's folder that holds its lib64. Needs privileged.
  hostDriverDir: ""
  intervalSeconds: 10
  idleAfterSeconds: 1800
  # The folder pod-resources under each is mounted, and made where it is missing. Keep the ones that your nodes use.
  kubeletRoots:
    - /var/lib/kubelet
    - /var/snap/microk8s/common/var/lib/kubelet
    - /var/lib/k0s/kubelet
  resources:
    requests:
      cpu: 10m
      memory: 96Mi
    limits:
      memory: 192Mi
