# The demo's simulated nodes, labelled as NVIDIA's GPU Operator would label them.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: cpu-node
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: l4-node
      labels:
        nvidia.com/gpu.present: "true"
        nvidia.com/gpu.product: NVIDIA-L4
        nvidia.com/gpu.count: "2"
        nvidia.com/gpu.memory: "23034"
        nvidia.com/mig.strategy: mixed
    status:
      allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "2"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: a30-node
      labels:
        nvidia.com/gpu.present: "true"
        nvidia.com/gpu.product: NVIDIA-A30
        nvidia.com/gpu.count: "1"
        nvidia.com/gpu.memory: "24576"
        nvidia.com/mig.strategy: mixed
    status:
      allocatable: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/mig-1g.6gb: "4"}
  # Its device plugin cannot start, so it offers no GPU.
  - apiVersion: v1
    kind: Node
    metadata:
      name: t4-node
      labels:
        kubernetes.io/hostname: t4-node
        nvidia.com/gpu.present: "true"
        nvidia.com/gpu.product: Tesla-T4
        nvidia.com/gpu.count: "1"
        nvidia.com/gpu.memory: "15360"
        nvidia.com/mig.strategy: mixed
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
