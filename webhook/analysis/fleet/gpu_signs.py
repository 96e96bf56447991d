"""What shows that a node has a GPU, even while no device plugin offers it."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.analysis.fleet import hami, hardware
from webhook.model.gpu import names

OPERATOR_LABEL = "nvidia.com/gpu.present"
# Labels that platforms put on NVIDIA nodes, best first. None stands for a value that names the model.
GPU_LABELS = (
    (OPERATOR_LABEL, "true"),
    ("com.docker.ucp.gpu.nvidia", "true"),
    ("gpu", "on"),
    ("accelerator", "nvidia"),
    ("kubernetes.azure.com/accelerator", "nvidia"),
    ("karpenter.k8s.aws/instance-gpu-manufacturer", "nvidia"),
    ("eks.amazonaws.com/instance-gpu-manufacturer", "nvidia"),
    ("cloud.google.com/gke-gpu", "true"),
    ("cloud.google.com/gke-accelerator", None),
    ("k8s.amazonaws.com/accelerator", None),
)
# Node feature discovery names a PCI device by its vendor, with or without its class. 03 is a display's.
_DISCOVERED_CARD = re.compile(r"feature\.node\.kubernetes\.io/pci-(?:03\w\w_)?10de(?:_\w+)?\.present")
# The vendors' operators and labellers set labels that begin so, and only on a node with a card.
_STACK_LABELS = {
    "nvidia.com/gpu.deploy.": names.NVIDIA,
    "nvidia.com/gpu.product": names.NVIDIA,
    "nvidia.com/gpu-driver-upgrade-state": names.NVIDIA,
    "nvidia.com/mig.config.state": names.NVIDIA,
    "feature.node.kubernetes.io/amd-gpu": names.AMD,
    "amd.com/gpu.": names.AMD,
    "intel.feature.node.kubernetes.io/gpu": names.INTEL,
}
_STACK_PREFIXES = tuple(_STACK_LABELS)


class GpuSign(NamedTuple):
    vendor: str
    seen: str
    """Reads after "it has", as in "the label gpu=on"."""


def gpu_sign(
    labels: Mapping[str, str], annotations: Mapping[str, str], listed: Iterable[str]
) -> GpuSign | None:
    """The plainest sign. `listed` is the resources in the node's status, where a lost plugin leaves a 0."""
    for key, wanted in GPU_LABELS:
        if key in labels and wanted in (None, labels[key]) and (wanted or "nvidia" in labels[key]):
            return GpuSign(names.NVIDIA, f"the label {key}={labels[key]}")
    for key, value in labels.items():
        if value == "true" and _DISCOVERED_CARD.fullmatch(key):
            return GpuSign(names.NVIDIA, f"a card that node feature discovery saw ({key})")
        if key.startswith(_STACK_PREFIXES) and value != "false":
            vendor = next(vendor for start, vendor in _STACK_LABELS.items() if key.startswith(start))
            return GpuSign(vendor, f"the label {key}={value}")
    if hami.REGISTER in annotations:
        return GpuSign(names.NVIDIA, f"the annotation {hami.REGISTER}")
    if hardware.has_probed_cards(annotations.get(hardware.PROBE, "")):
        return GpuSign(names.NVIDIA, f"the annotation {hardware.PROBE}")
    for name in listed:
        if resource := names.granting(name, {}):
            return GpuSign(resource.vendor, f"{name} in its status")
    return None
