"""The devices behind a node's GPU resources: from HAMi, else feature discovery, else the probe."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.fleet.hami import Card
from webhook.gpu import mig, names
from webhook.pod.unvalidated import mapping, objects, positive, text

PROBE = "gpu-warden.io/gpus"
MEMORY_LABEL = "nvidia.com/gpu.memory"
PRODUCT_LABEL = "nvidia.com/gpu.product"
STRATEGY_LABEL = "nvidia.com/mig.strategy"

HAMI = "hami"
TIME_SLICING = "time-slicing"


class Devices(NamedTuple):
    physical: int | None = None
    """Cards or MIG instances. A shared one is advertised several times."""
    product: str = ""
    memory: int | None = None
    """MiB on the largest."""
    sharing: str = ""


def _probed(resource: str, annotation: str) -> Devices:
    try:
        gpus = objects(mapping(json.loads(annotation)).get("gpus")) if annotation else []
    except (ValueError, RecursionError):
        gpus = []
    instances = [(gpu, part) for gpu in gpus for part in objects(gpu.get("migInstances"))]
    if resource == names.GPU:
        # With no whole card left, the plain name stands for instances: the single strategy.
        found = [(gpu, gpu) for gpu in gpus if not gpu.get("migEnabled")] or instances
    else:
        profile = mig.profile_of(resource)
        found = [each for each in instances if text(each[1].get("profile")).replace("+", ".") == profile]
    if not found:
        return Devices()
    memory = max(positive(part.get("memoryMiB")) or 0 for _, part in found)
    return Devices(len(found), text(found[0][0].get("product")), memory or None)


def describe(
    resource: str, advertised: int, labels: Mapping[str, str], probe: str, cards: Sequence[Card] | None
) -> Devices:
    """What stands behind the `advertised` units of an NVIDIA resource."""
    if cards is not None and resource == names.GPU:
        if not cards:
            return Devices(sharing=HAMI)
        largest = max(cards, key=lambda card: card.memory)
        return Devices(len(cards), largest.product, largest.memory, HAMI)
    base = resource.removesuffix(names.SHARED)
    probed = _probed(base, probe)
    product = labels.get(f"{base}.product") or probed.product
    replicas = positive(labels.get(f"{base}.replicas")) or 1
    physical = positive(labels.get(f"{base}.count")) or probed.physical
    if physical is None and replicas > 1:
        physical = -(-advertised // replicas)
    declared = replicas > 1 or resource != base or product.endswith("-SHARED")
    # Feature discovery is often not told of the plugin's sharing; an exact multiple gives it away.
    multiplied = physical is not None and advertised > physical and advertised % physical == 0
    sharing = ""
    if declared or multiplied:
        sharing = "mps" if labels.get("nvidia.com/gpu.sharing-strategy") == "mps" else TIME_SLICING
    elif physical is not None:
        physical = max(physical, advertised)
    return Devices(physical, product, positive(labels.get(f"{base}.memory")) or probed.memory, sharing)
