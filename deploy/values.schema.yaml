# The schema of the chart's values. generate.py adds `policy`, and writes chart/values.schema.json.
# Keys that a mapping with `properties` does not list are refused.
$schema: http://json-schema.org/draft-07/schema#
definitions:
  boolean: &boolean {type: boolean}
  string: &string {type: string}
  object: &object {type: object}
  objects: &objects {type: array, items: *object}
  strings: &strings {type: array, items: *string}
  labels: &labels {type: object, additionalProperties: *string}
  names: &names
    type: array
    items: {type: string, pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'}
    uniqueItems: true
  port: &port {type: integer, minimum: 1, maximum: 65535}
  timeout: &timeout {type: integer, minimum: 1, maximum: 30}

properties:
  global: *object
  image:
    properties:
      repository: {type: string, pattern: '^[^@\s]*[^@\s/]$'}
      tag: *string
      digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$'}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
      pullSecrets: *names
  webhooks:
    properties:
      failClosed: *boolean
      excludeNamespaces: *names
      failClosedTimeoutSeconds: *timeout
      failOpenTimeoutSeconds: *timeout
      extraWorkloads:
        type: array
        items:
          properties:
            apiGroups: {type: array, minItems: 1, items: {type: string, pattern: '^[a-z0-9.-]+$'}}
            apiVersions: {type: array, minItems: 1, items: *string}
            resources: {type: array, minItems: 1, items: {type: string, pattern: '^[a-z0-9-]+$'}}
          required: [apiGroups, resources]
  tls:
    properties:
      source: {enum: [self-managed, cert-manager, secret]}
      issuerRef:
        properties: {name: *string, kind: *string, group: *string}
      secretName: *string
      caBundle: *string
      clientAuth:
        properties: {caConfigMap: *string, caKey: *string, names: *strings}
  configMaps:
    properties:
      read: {enum: [all, namespaces, none]}
      namespaces: *names
  explainRole:
    properties: {enabled: *boolean, subjects: *objects, allPods: *boolean}
  events: *boolean
  logLevel: {enum: [debug, info, warning, error]}
  drainSeconds: {type: integer, minimum: 0}
  replicas: {type: integer, minimum: 0}
  port: *port
  metricsPort: *port
  service:
    properties: {port: *port}
  hostNetwork: *boolean
  resources: *object
  priorityClassName: *string
  nodeSelector: *labels
  tolerations: *objects
  affinity: *object
  topologySpreadConstraints: *objects
  podAnnotations: *labels
  podLabels: *labels
  podDisruptionBudget:
    properties: {enabled: *boolean}
  networkPolicy:
    properties: {enabled: *boolean, webhookFrom: *objects, metricsFrom: *objects}
  monitoring:
    properties:
      serviceMonitor:
        properties: {enabled: *boolean, interval: *string, labels: *labels}
      prometheusRule:
        properties: {enabled: *boolean, labels: *labels}
      dashboard:
        properties: {enabled: *boolean, labels: *labels}
  probe:
    properties: &node-settings
      enabled: *boolean
      namespace: {type: string, pattern: '^([a-z0-9]([a-z0-9-]*[a-z0-9])?)?$'}
      mig: *boolean
      privileged: *boolean
      hostDriverDir: {type: string, pattern: '^(/.+)?$'}
      runtimeClassName: *string
      nodeSelector: *labels
      tolerations: *objects
      podAnnotations: *labels
      resources: *object
  agent:
    properties:
      <<: *node-settings
      intervalSeconds: {type: integer, minimum: 1}
      idleAfterSeconds: {type: integer, minimum: 1}
      kubeletRoots: {type: array, minItems: 1, uniqueItems: true, items: {type: string, pattern: ^/}}
