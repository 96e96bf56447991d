"""Images that a policy can exempt by one name."""

GPU_TOOLING = (
    "nvcr.io/nvidia/k8s-device-plugin",
    "nvcr.io/nvidia/gpu-feature-discovery",
    "nvcr.io/nvidia/gpu-operator",
    "nvcr.io/nvidia/driver",
    "nvcr.io/nvidia/k8s-dra-driver-gpu",
    "nvcr.io/nvidia/dra-driver-nvidia-gpu",
    "registry.k8s.io/dra-driver-nvidia/*",
    "nvcr.io/nvidia/k8s/container-toolkit",
    "nvcr.io/nvidia/k8s/dcgm-exporter",
    "nvcr.io/nvidia/cloud-native/*",
    "nvidia/dcgm-exporter",
    "docker.io/nvidia/dcgm-exporter",
    "projecthami/hami",
    "docker.io/projecthami/hami",
    "rocm/k8s-device-plugin",
    "docker.io/rocm/k8s-device-plugin",
    # nvtop has no official image.
    "*nvtop",
)
PRESETS = {"gpu-tooling": GPU_TOOLING}
