"""The resource names that grant a GPU, and the misspellings that do not."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from webhook.model.gpu.memo import memoised
from webhook.model.gpu.vendors import VENDORS, Unit

NVIDIA = "nvidia"
AMD = "amd"
INTEL = "intel"

STANDARD = frozenset(("cpu", "memory", "ephemeral-storage"))
GPU = "nvidia.com/gpu"
SHARED = ".shared"
MIG_PREFIX = "nvidia.com/mig-"
HAMI_MEMORY = "nvidia.com/gpumem"
HAMI_MEMORY_PERCENTAGE = "nvidia.com/gpumem-percentage"
HAMI_CORES = "nvidia.com/gpucores"
HAMI_PRIORITY = "nvidia.com/priority"
DRA_PREFIX = "deviceclass.resource.kubernetes.io/"


class Resource(NamedTuple):
    vendor: str
    unit: Unit
    by_env: bool = True
    """Whether NVIDIA_VISIBLE_DEVICES may be how the device reaches the container."""
    counted_by: str | None = None
    """For a share: the resource that says on how many devices."""


KNOWN = {
    name: Resource(vendor.name, unit, vendor.by_env, vendor.counted_by.get(name))
    for vendor in VENDORS
    for name, unit in vendor.resources.items()
}
_FAMILIES = [
    (pattern.partition("*"), Resource(vendor.name, unit, vendor.by_env))
    for vendor in VENDORS
    for pattern, unit in vendor.families.items()
]
DEVICE_CLASSES = {name: vendor.name for vendor in VENDORS for name in vendor.device_classes}


@memoised
def lookup(name: str) -> Resource | None:
    """What a resource name stands for; None for one that is no GPU's."""
    if name in KNOWN:
        return KNOWN[name]
    if name.startswith(DRA_PREFIX) and (owner := DEVICE_CLASSES.get(name.removeprefix(DRA_PREFIX))):
        return Resource(owner, Unit.DEVICES, by_env=False)
    for (start, _, end), resource in _FAMILIES:
        if name.startswith(start) and name.endswith(end):
            return resource
    return None


def granting(name: str, added: Mapping[str, Resource]) -> Resource | None:
    """The same for a name that grants a GPU or a part of one. `added` holds the policy's names."""
    resource = added.get(name) or lookup(name)
    return resource if resource and resource.unit != Unit.SETTING else None


# Administrators rename resources after a size, a model or a kind of sharing.
_GPU_LIKE = re.compile(
    r"gpu|(?<![a-z])(mig|tesla|geforce|quadro|titan|grid|[rg]tx)"
    r"|(?<![a-z0-9])(g?[abhv]\d{2,3}|g[apvhb]\d{3}|ad\d{3}|tu\d{3}|[tlpak]\d{1,2}|[pa]\d{3,4})(?!\d)"
)


def says_gpu(name: str) -> bool:
    """Whether a resource name that we do not know reads like a GPU's: nvidia.com/vgpu, nvidia.com/a100."""
    domain, _, rest = name.lower().rpartition("/")
    return _GPU_LIKE.search(rest) is not None if "nvidia" in domain else "gpu" in rest or "cuda" in rest


# Their device plugins share NVIDIA's cards, in units that we do not model.
_SHARING_DOMAINS = ("tencent.com", "koordinator.sh")


def is_of_sharing_system(name: str) -> bool:
    """Such as tencent.com/vcuda-core. It brings a GPU, whether or not a node is known to offer it."""
    return says_gpu(name) and name.rpartition("/")[0].endswith(_SHARING_DOMAINS)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


_SPELLINGS = {_letters(name): name for name in KNOWN} | {
    "gpu": GPU,
    "gpus": GPU,
    "nvidia": GPU,
    "nvidiagpu": GPU,
    "nvidiagpus": GPU,
    "nvidiaiogpu": GPU,
    "gpunvidiacom": GPU,
    "alphakubernetesionvidiagpu": GPU,
    "amdgpu": "amd.com/gpu",
    "gpumem": HAMI_MEMORY,
    "nvidiagpumem": HAMI_MEMORY,
    "nvidiacomgpumemory": HAMI_MEMORY,
    "gpucores": HAMI_CORES,
    "nvidiagpucores": HAMI_CORES,
}


def _one_slip_apart(typed: str, meant: str) -> bool:
    """One letter added, dropped or changed, or two neighbours swapped."""
    if abs(len(typed) - len(meant)) > 1:
        return False
    while typed and typed[:1] == meant[:1]:
        typed, meant = typed[1:], meant[1:]
    swapped = typed[1:2] + typed[:1] + typed[2:]
    return typed[1:] in (meant, meant[1:]) or meant[1:] == typed or swapped == meant


_LONGEST_SLIP = 50
_NVIDIAS = {_letters(name): name for name in KNOWN if name.startswith(NVIDIA)}
# One slip from a GPU's name, and yet real: vGPU and passthrough plugins, and other kinds of device.
_REAL_NEIGHBOURS = {"nvidia.com/vgpu", "nvidia.com/pgpu", "nvidia.com/igpu", "nvidia.com/dpu", "amd.com/npu"}


@memoised
def near_miss(name: str) -> str | None:
    """The GPU resource that an unknown name was probably meant to be."""
    if lookup(name) or name in _REAL_NEIGHBOURS or len(name) > _LONGEST_SLIP:
        return None
    typed = _letters(name)
    if typed in _SPELLINGS:
        return _SPELLINGS[typed]
    # Administrators number their own pools (nvidia.com/gpu0), so a digit is no slip.
    if typed[-1:].isdigit():
        return None
    return next((known for letters, known in _NVIDIAS.items() if _one_slip_apart(typed, letters)), None)
