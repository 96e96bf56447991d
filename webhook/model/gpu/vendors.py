"""The GPU vendors. A vendor is one entry in VENDORS; the rules and the chart's conditions follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Unit(StrEnum):
    """What a resource's quantity means."""

    DEVICES = "devices"  # so many distinct devices
    REPLICAS = "replicas"  # so many turns on a device; several may be on the same one
    SHARE = "share"  # memory or compute on each device
    SETTING = "setting"  # grants nothing


@dataclass(frozen=True, slots=True)
class Vendor:
    name: str
    resources: Mapping[str, Unit]
    families: Mapping[str, Unit] = field(default_factory=dict)
    """Further resource names, as patterns with one `*`. The first that matches counts."""
    counted_by: Mapping[str, str] = field(default_factory=dict)
    """For a share: the resource that says on how many devices."""
    device_classes: tuple[str, ...] = ()
    by_env: bool = False
    """Whether NVIDIA_VISIBLE_DEVICES may be how its devices reach a container."""


_HAMI_SHARES = ("nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores")
_VOLCANO_SHARES = ("volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage", "volcano.sh/vgpu-cores")

VENDORS = (
    Vendor(
        "nvidia",
        resources={
            "nvidia.com/gpu": Unit.DEVICES,
            "nvidia.com/gpu.shared": Unit.REPLICAS,
            **dict.fromkeys(_HAMI_SHARES + _VOLCANO_SHARES, Unit.SHARE),
            "nvidia.com/priority": Unit.SETTING,
            "volcano.sh/vgpu-number": Unit.DEVICES,
            "volcano.sh/gpu-number": Unit.DEVICES,
            "volcano.sh/gpu-memory": Unit.SHARE,
            "aliyun.com/gpu-count": Unit.SETTING,  # a Node reports it, but no plugin allocates it
            "aliyun.com/gpu-mem": Unit.SHARE,
            "aliyun.com/gpu-core.percentage": Unit.SHARE,
        },
        families={"nvidia.com/mig-*.shared": Unit.REPLICAS, "nvidia.com/mig-*": Unit.DEVICES},
        counted_by=dict.fromkeys(_HAMI_SHARES, "nvidia.com/gpu")
        | dict.fromkeys(_VOLCANO_SHARES, "volcano.sh/vgpu-number"),
        device_classes=("gpu.nvidia.com", "mig.nvidia.com", "vfio.gpu.nvidia.com"),
        by_env=True,
    ),
    Vendor(
        "amd",
        resources={"amd.com/gpu": Unit.DEVICES},
        families={f"amd.com/{mode}_nps*": Unit.DEVICES for mode in ("spx", "dpx", "tpx", "qpx", "cpx")},
        device_classes=("gpu.amd.com",),
    ),
    Vendor(
        "intel",
        resources={"gpu.intel.com/i915": Unit.REPLICAS, "gpu.intel.com/xe": Unit.REPLICAS},
        families={"gpu.intel.com/*monitoring": Unit.REPLICAS, "gpu.intel.com/*": Unit.SETTING},
        device_classes=("gpu.intel.com",),
    ),
)
