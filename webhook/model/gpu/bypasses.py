"""What a Pod can write to reach a GPU that it was not granted.

The rules and the chart's match conditions both read these tables.
"""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class NameSet:
    exact: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()

    def __contains__(self, name: str) -> bool:
        return name in self.exact or name.startswith(self.prefixes)

    def __or__(self, other: "NameSet") -> "NameSet":
        return NameSet(self.exact + other.exact, self.prefixes + other.prefixes)

    def among(self, names: Iterable[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name in self]

    def reachable_with(self, prefix: str) -> bool:
        """Whether some name that starts so is in the set."""
        return prefix in self or any(name.startswith(prefix) for name in self.exact + self.prefixes)


# Variables

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
AMD_DEVICES = "AMD_VISIBLE_DEVICES"
VOID = "void"
DEVICE_VARIABLES = {VISIBLE_DEVICES: (VOID, "none"), AMD_DEVICES: (VOID, "none")}
"""The variables by which a runtime chooses devices, each with its values for no GPU. We write the first."""

SWARM_VARIABLE = "DOCKER_RESOURCE_GPU"
RUNTIME_EFFECTS = {
    SWARM_VARIABLE: "can choose GPUs in place of the ones that it was granted",
    "NVIDIA_MIG_CONFIG_DEVICES": "asks for control of the node's MIG layout",
    "NVIDIA_MIG_MONITOR_DEVICES": "asks for a view of every MIG device on the node",
    "NVIDIA_IMEX_CHANNELS": "asks for memory channels to other Pods' GPUs",
}
RUNTIME_VARIABLES = NameSet(tuple(RUNTIME_EFFECTS), ("DOCKER_RESOURCE_",))

# HAMi's own webhook sets CUDA_TASK_PRIORITY and GPU_CORE_UTILIZATION_POLICY, so those two stay.
LIMIT_VARIABLES = NameSet(
    (
        "CUDA_DISABLE_CONTROL",
        "CUDA_DEVICE_MEMORY_LIMIT",
        "CUDA_DEVICE_SM_LIMIT",
        "CUDA_DEVICE_MEMORY_SHARED_CACHE",
        "CUDA_OVERSUBSCRIBE",
        "ACTIVE_OOM_KILLER",
    ),
    ("CUDA_DEVICE_MEMORY_LIMIT_", "CUDA_DEVICE_SM_LIMIT_"),
)
"""These lift HAMi's limits. They matter only on a GPU container."""

# Annotations


def _domains(*domains: str) -> NameSet:
    return NameSet(domains, tuple(f"{domain}/" for domain in domains))


INJECTING_ANNOTATIONS = _domains(
    "cdi.k8s.io",
    "nvidia.cdi.k8s.io",
    *(
        f"{injected}.{domain}"
        for injected in ("devices", "cdi-devices", "mounts")
        for domain in ("nri.io", "noderesource.dev")
    ),
)
# Honest workloads need these: GKE's GPUDirect sidecar, and CRI-O's /dev/fuse.
PLATFORM_ANNOTATIONS = _domains("devices.gke.io", "devices.crio.io", "io.kubernetes.cri-o.Devices")
DEVICE_ANNOTATIONS = INJECTING_ANNOTATIONS | PLATFORM_ANNOTATIONS

ALLOCATION_ANNOTATIONS = NameSet(
    (
        *(
            f"hami.io/{kind}-devices-{state}"
            for kind in ("vgpu", "amd")
            for state in ("to-allocate", "allocated")
        ),
        "hami.io/vgpu-mig-allocations",
        "volcano.sh/devices-to-allocate",
        "volcano.sh/vgpu-ids-new",
        "volcano.sh/gpu-index",
        "ALIYUN_COM_GPU_MEM_IDX",
        # By these the device plugin picks the Pod whose allocation it hands out next.
        *(f"{domain}/{name}" for domain in ("hami.io", "volcano.sh") for name in ("vgpu-node", "bind-phase")),
    )
)
"""A sharing scheduler writes its choice of card and share here, and its device plugin obeys."""

KAI_AMOUNTS = ("gpu-fraction", "gpu-memory")
KAI_CONTAINER = "gpu-fraction-container-name"

# Paths

MARKER_FOLDER = "/var/run/nvidia-container-devices"
GPU_DEVICES = "the node's GPU devices"
_DEFINITIONS = "the files that decide which devices containers get"
_RUNTIME = "the container runtime's socket"
HOST_PATHS = {
    "/dev/nvidia*": GPU_DEVICES,
    "/dev/dri": GPU_DEVICES,
    "/dev/kfd": GPU_DEVICES,
    "/run/nvidia": "the NVIDIA driver and toolkit",
    "/etc/cdi": _DEFINITIONS,
    "/run/cdi": _DEFINITIONS,
    "/run/containerd": _RUNTIME,
    "/run/crio": _RUNTIME,
    "/run/docker.sock": _RUNTIME,
    "/run/cri-dockerd.sock": _RUNTIME,
    "/run/k3s/containerd": _RUNTIME,
    "/run/k0s/containerd.sock": _RUNTIME,
    "/var/snap/microk8s/common/run": _RUNTIME,
}
"""What a hostPath at, in or above each place exposes. A final `*` stands for any rest."""


def exposed_by(host_path: str) -> str | None:
    """What a cleaned hostPath opens that leads to the GPUs."""
    if host_path == "/":
        return "the whole node"
    folder = f"{host_path}/"
    if folder.startswith("/var/run/"):  # a link to /run
        folder = folder.removeprefix("/var")
    for place, exposed in HOST_PATHS.items():
        start = place.removesuffix("*") if place.endswith("*") else f"{place}/"
        if folder.startswith(start) or start.startswith(folder):
            return exposed
    return None


# Capabilities

CAPABILITIES = ("SYS_ADMIN", "ALL")
"""As good as privileged."""
