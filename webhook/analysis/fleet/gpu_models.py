"""The model of a node's GPUs, and the label by which a Pod can select it."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.analysis.fleet.hardware import PRODUCT_LABEL, Devices
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.node_pools import NodePool
from webhook.model.gpu import names

# By the start of the resource's name.
_VENDOR_LABELS = {
    "nvidia.com/": PRODUCT_LABEL,
    "amd.com/": "amd.com/gpu.product-name",
    "gpu.intel.com/": "gpu.intel.com/product",
}
_CLOUD_LABELS = (
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "karpenter.azure.com/sku-gpu-name",
    "k8s.amazonaws.com/accelerator",
)


class GpuModel(NamedTuple):
    product: str = ""
    """As `capacity` prints it, such as NVIDIA-A30-MIG-1g.6gb or Tesla-T4-SHARED. Empty if unknown."""
    label: str = ""
    """Empty where only HAMi or the probe knows the model, or the node has several."""
    value: str = ""
    """The label's. HAMi spells the product in its own way."""


def _names_a_model(key: str, value: str) -> bool:
    """Administrators write the autoscaler's label themselves, often as "true" or "nvidia"."""
    return any(map(str.isdigit, value)) if key in _CLOUD_LABELS else bool(value)


def labels_for(resource: str) -> Iterator[str]:
    """The most exact first."""
    yield f"{resource.removesuffix(names.SHARED)}.product"
    yield from (label for prefix, label in _VENDOR_LABELS.items() if resource.startswith(prefix))
    yield from _CLOUD_LABELS


def model_of(node: Node, resource: str) -> GpuModel:
    """What stands behind one GPU resource of a node, or of a pool that the policy declares."""
    if node.serves_by_hami(resource):
        resource = names.GPU
    product = node.devices.get(resource, Devices()).product
    if ", " not in product:  # a label tells of one model only
        for key in labels_for(resource):
            if _names_a_model(key, value := node.labels.get(key, "")):
                return GpuModel(product or value, key, value)
    return GpuModel(product)


def pool_models(pool: NodePool) -> list[GpuModel]:
    """Those that a Karpenter NodePool may add. Empty unless it lists them, and then any may come."""
    for key in (*_VENDOR_LABELS.values(), *_CLOUD_LABELS):
        requirements = [each for each in pool.requirements if each.key == key]
        listed = {value for each in requirements if each.operator == "In" for value in each.values}
        possible = sorted(value for value in listed if all(each.accepts(value) for each in requirements))
        if possible and all(_names_a_model(key, value) for value in possible):
            return [GpuModel(value, key, value) for value in possible]
    return []
