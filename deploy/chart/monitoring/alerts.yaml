# A Prometheus rule file. It expects the replicas to be scraped as job="gpu-warden".
groups:
  - name: gpu-warden
    rules:
      - alert: GpuWardenDown
        expr: absent(gpu_warden_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gpu-warden replica is ready
          description: New GPU Pods are refused in enforce namespaces, and all new Pods in strict ones.
      - alert: GpuWardenReplicaDown
        expr: (up{job="gpu-warden"} == 0 or gpu_warden_ready == 0) and on () (gpu_warden_ready == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A gpu-warden replica is down or not ready
          description: Read the log of {{ $labels.instance }}. Another replica still answers.
      - alert: GpuWardenUnreachable
        # The API server's own count. It alone sees a firewall or a wrong CA between it and ready replicas.
        expr: |-
          sum(rate(apiserver_admission_webhook_rejection_count{name=~".+[.]gpu-warden[.]io", error_type="calling_webhook_error"}[5m])) > 0
          or sum(rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]gpu-warden[.]io"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server's calls to gpu-warden fail
          description: Check that the control plane can reach the replicas' HTTPS port.
      - alert: GpuWardenReviewErrors
        expr: sum(increase(gpu_warden_reviews_total{result="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: gpu-warden failed on a review
          description: The replicas' logs have the cause and the review's uid.
      - alert: GpuWardenRuleCrashed
        # The series starts with the first crash, which increase() alone would miss.
        expr: |-
          sum by (rule) (
            increase(gpu_warden_rule_crashes_total[15m]) > 0
            or gpu_warden_rule_crashes_total unless last_over_time(gpu_warden_rule_crashes_total[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: A gpu-warden rule crashed
          description: Pods that crash {{ $labels.rule }} are denied. The policy's severities can turn that rule off.
      - alert: GpuWardenSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(gpu_warden_review_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: gpu-warden's slowest reviews take over a second
          description: Calls time out after a few seconds. Check the replicas' CPU and the API server's latency.
      - alert: GpuWardenCertificateExpiring
        expr: min by (certificate) (gpu_warden_certificate_expiry_timestamp_seconds) - time() < 7 * 24 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: A gpu-warden certificate expires within a week
          description: The {{ $labels.certificate }} certificate was not renewed. The API server will stop trusting the replicas.
      - alert: GpuWardenCertificateSyncFailing
        expr: min(gpu_warden_certificate_sync_ok) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gpu-warden cannot load or publish its certificate
          description: The last good certificate still serves. The replicas' logs have the cause.
      - alert: GpuWardenPolicyBroken
        expr: min(gpu_warden_policy_load_ok) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: gpu-warden's policy file does not load
          description: The last good policy is in force, but a replica that restarts will not start. Its log names the line.
      - alert: GpuWardenViewStale
        expr: max(gpu_warden_cluster_view_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: gpu-warden's view of the nodes is over ten minutes old
          description: Fit warnings and injected selectors may be out of date. Check its RBAC and the API server.
      - alert: GpuWardenTrespass
        expr: gpu_warden_agent_trespassers > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A Pod runs on a GPU that it was not granted
          description: On {{ $labels.gpu }} of {{ $labels.node }}. `gpu-warden top -A` names the Pod, and its Events give the fix.
      - alert: GpuWardenAgentBlind
        expr: gpu_warden_agent_blind == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gpu-warden's agent cannot see what runs on a node's GPUs
          description: The agent on {{ $labels.node }} cannot read the {{ $labels.source }}. Its log has the cause.
