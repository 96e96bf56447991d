"""The devices behind a node's GPU resources: from HAMi, else feature discovery, else the probe."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from webhook.analysis.fleet.hami import Card
from webhook.model.gpu import mig, names
from webhook.model.pod.unvalidated import mapping, objects, positive, text

PROBE = "gpu-warden.io/gpus"
MEMORY_LABEL = "nvidia.com/gpu.memory"
PRODUCT_LABEL = "nvidia.com/gpu.product"
STRATEGY_LABEL = "nvidia.com/mig.strategy"

HAMI = "hami"
TIME_SLICING = "time-slicing"
MPS = "mps"
GKE_TIME_SHARING = "gke-time-sharing"
GKE_MPS = "gke-mps"
GKE_SHARING_LABEL = "cloud.google.com/gke-gpu-sharing-strategy"
GKE_SHARING = {"time-sharing": GKE_TIME_SHARING, "mps": GKE_MPS}
REPLICATED = (TIME_SLICING, MPS)
"""How NVIDIA's device plugin shares a device."""
_BETWEEN_MODELS = ", "
# A machine with this many cards is a server, whose cards are all alike.
_FULL_SERVER = 8


class Devices(NamedTuple):
    physical: int | None = None
    """Cards or MIG instances. A shared one is advertised several times."""
    product: str = ""
    """Each model, if there are several."""
    memory: int | None = None
    """MiB on the largest."""
    sharing: str = ""
    slices: bool = False
    """The plain resource name stands for MIG instances, as under the `single` strategy."""
    cuda: int | None = None
    """The highest major version of CUDA that the driver supports."""
    compute: tuple[int, int] | None = None
    """The compute capability."""

    def are_parts_of_cards(self, resource: str) -> bool:
        """Turns on a card, or MIG slices. HAMi's count is of distinct cards."""
        return self.sharing not in ("", HAMI) or self.slices or resource.startswith(names.MIG_PREFIX)


def models(products: Iterable[str]) -> str:
    return _BETWEEN_MODELS.join(sorted(set(products) - {""}))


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
    product = models(text(gpu.get("product")) for gpu, _ in found)
    slices = resource == names.GPU and found is instances
    return Devices(len(found), product, memory or None, slices=slices)


def has_probed_cards(annotation: str) -> bool:
    return bool(_probed(names.GPU, annotation).physical)


def _from_hami(cards: Sequence[Card]) -> Devices:
    if not cards:
        return Devices(sharing=HAMI)
    product = models(card.product for card in cards)
    return Devices(len(cards), product, max(card.memory for card in cards), HAMI)


def _count_and_sharing(
    resource: str, advertised: int, labels: Mapping[str, str], probed: Devices
) -> tuple[int | None, str]:
    base = resource.removesuffix(names.SHARED)
    # Feature discovery counts the cards of one model only, and with them those that are cut into MIG devices.
    counts_cut_cards = labels.get(STRATEGY_LABEL) == "mixed" and base == names.GPU
    physical = positive(labels.get(f"{base}.count")) or probed.physical
    if counts_cut_cards or _BETWEEN_MODELS in probed.product:
        physical = probed.physical or physical
    if gke_sharing := GKE_SHARING.get(labels.get(GKE_SHARING_LABEL, "")):
        clients = positive(labels.get("cloud.google.com/gke-max-shared-clients-per-gpu"))
        return -(-advertised // clients) if clients else physical, gke_sharing
    sharing = MPS if labels.get("nvidia.com/gpu.sharing-strategy") == MPS else TIME_SLICING
    replicas = positive(labels.get(f"{base}.replicas"))
    if replicas and replicas > 1:
        return -(-advertised // replicas), sharing
    if resource != base or labels.get(f"{base}.product", "").endswith("-SHARED"):
        return physical, sharing
    if physical is None:
        return None, ""
    # Feature discovery is often not told of the plugin's sharing; an exact multiple gives it away.
    may_be_other_models = replicas == 1 and not probed.physical and advertised < _FULL_SERVER
    if advertised > physical and advertised % physical == 0 and not may_be_other_models:
        return physical, sharing
    return advertised if counts_cut_cards else max(physical, advertised), ""


def _from_labels(resource: str, advertised: int, labels: Mapping[str, str], probe: str) -> Devices:
    base = resource.removesuffix(names.SHARED)
    probed = _probed(base, probe)
    physical, sharing = _count_and_sharing(resource, advertised, labels, probed)
    product = labels.get(f"{base}.product") or probed.product
    memory = positive(labels.get(f"{base}.memory")) or probed.memory
    if _BETWEEN_MODELS in probed.product:
        product, memory = probed.product, probed.memory
    sliced = "-MIG-" in product or probed.slices or "cloud.google.com/gke-gpu-partition-size" in labels
    return Devices(physical, product, memory, sharing, slices=sliced and base == names.GPU)


def describe(
    resource: str, advertised: int, labels: Mapping[str, str], probe: str, cards: Sequence[Card] | None
) -> Devices:
    """What stands behind the `advertised` units of an NVIDIA resource."""
    by_hami = cards is not None and resource == names.GPU
    devices = _from_hami(cards or ()) if by_hami else _from_labels(resource, advertised, labels, probe)
    cuda = labels.get("nvidia.com/cuda.runtime-version.major") or labels.get("nvidia.com/cuda.runtime.major")
    major, minor = (positive(labels.get(f"{names.GPU}.compute.{part}")) for part in ("major", "minor"))
    # These two labels describe whole cards, which may be older than the node's MIG cards.
    compute = (major, minor or 0) if major and not resource.startswith(names.MIG_PREFIX) else None
    return devices._replace(cuda=positive(cuda), compute=compute)
