"""What a Karpenter NodePool itself says of the nodes that it may add."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.analysis.fleet.node import read_taints
from webhook.analysis.fleet.selectors import Requirement, Taint, as_term, read_requirement
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import integer, mapping, objects, text, texts

NODE_POOL_LABEL = "karpenter.sh/nodepool"
# The providers' labels: karpenter.k8s.aws/instance-gpu-count, karpenter.azure.com/sku-gpu-name, and so on.
_GPU_LABEL = ("/instance-gpu-", "/sku-gpu-")


class NodePool(NamedTuple):
    name: str
    requirements: tuple[Requirement, ...]
    """Its template's labels are among them."""
    taints: tuple[Taint, ...]
    limits: Mapping[str, int]
    """Thousandths, for all of its nodes together."""

    def gpu_requirements(self, detail: str = "") -> list[Requirement]:
        """`detail` is `count`, `name` or `manufacturer`; by default, any."""
        return [each for each in self.requirements if any(part + detail in each.key for part in _GPU_LABEL)]

    @property
    def most_gpus(self) -> int | None:
        """On one node. None if its requirements set no bound."""
        bounds = [0 for each in self.gpu_requirements() if each.operator == "DoesNotExist"]
        for each in self.gpu_requirements("count"):
            numbers = [number for value in each.values if (number := integer(value)) is not None]
            if numbers and each.operator in ("In", "Lt"):
                bounds.append(max(numbers) - (each.operator == "Lt"))
        return min(bounds, default=None)


def _requirement(entry: Json) -> Requirement:
    """Karpenter's own operators Gte and Lte become the scheduler's Gt and Lt."""
    read = read_requirement(entry)
    number = integer("".join(read.values))
    if number is None or read.operator not in ("Gte", "Lte"):
        return read
    return Requirement(
        read.key, read.operator[:2], (str(number - 1 if read.operator == "Gte" else number + 1),)
    )


def read_node_pool(raw: Json) -> NodePool:
    name, template = text(mapping(raw, "metadata").get("name")), mapping(raw, "spec", "template")
    labels = {**texts(mapping(template, "metadata").get("labels")), NODE_POOL_LABEL: name}
    requirements = as_term(labels)
    requirements += map(_requirement, objects(mapping(template, "spec").get("requirements")))
    limits = {text(key): milli(amount) for key, amount in mapping(raw, "spec", "limits").items()}
    readable = {key: amount for key, amount in limits.items() if amount is not None}
    return NodePool(name, tuple(requirements), read_taints(mapping(template, "spec")), readable)
