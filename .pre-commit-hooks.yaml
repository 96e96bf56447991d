- id: gpu-warden
  name: gpu-warden
  description: Checks the GPU requests, isolation and indices of Kubernetes manifests.
  language: python
  entry: gpu-warden check --as-folder
  types_or: [yaml, json]
  # One process must see a Pod together with its ConfigMaps.
  require_serial: true
  minimum_pre_commit_version: "2.9.0"
