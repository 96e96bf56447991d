"""What one Pod holds or waits for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.analysis.fit.claims import device_requests
from webhook.analysis.fit.demand import Amounts, requests_of
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.dra import taken_devices
from webhook.model.gpu.bypasses import KAI_AMOUNTS
from webhook.model.gpu.quantity import milli
from webhook.model.pod.model import INIT, NOTHING, Json, Pod, controller_of
from webhook.model.pod.status import condition, is_terminating
from webhook.model.pod.unvalidated import mapping, objects

_ALLOCATED = "hami.io/vgpu-devices-allocated"

Claims = Mapping[str, Json]
"""ResourceClaims by "namespace/name"."""


class Portion(NamedTuple):
    source: str
    """The uid of the Pod or claim that it belongs to, so that a shared claim counts once in a sum."""
    resource: str
    """A resource name, a DeviceClass, or one of KAI's annotations."""
    thousandths: int


class Holding(NamedTuple):
    """Of a Pod that has not ended."""

    namespace: str
    name: str
    uid: str
    owner: Json | None
    node: str
    """Empty while it waits."""
    since: str
    ready: bool
    terminating: bool
    requests: Amounts
    """All that it takes of its node's allocatable, GPU or not."""
    portions: Sequence[Portion]
    """Its GPUs, however it asked for them."""
    shares: Sequence[hami.Allocated]


def owner_of(raw: Json) -> Json | None:
    """The reference to an object's controller, or else to its first owner."""
    return controller_of(raw["metadata"]) or next(iter(raw["metadata"].get("ownerReferences") or ()), None)


def requested(resource: str, holdings: Iterable[Holding]) -> int:
    """In thousandths. Each Pod takes one of its node's `pods`."""
    return sum(1000 if resource == "pods" else each.requests.get(resource, 0) for each in holdings)


def gpu_amounts(pod: Pod, fleet: Fleet) -> dict[str, int]:
    return {name: amount for name, amount in requests_of(pod).items() if fleet.gpu_vendor(name)}


def hami_shares(pod: Pod) -> list[hami.Allocated]:
    allocation = hami.read_allocation(pod.annotations.get(_ALLOCATED) or "")
    # Newer HAMi lists init containers first. Their shares return before the Pod runs.
    if len(allocation) > len(pod.containers):
        allocation = [
            each for each, owner in zip(allocation, pod.containers, strict=False) if owner.kind != INIT
        ]
    return [share for shares in allocation for share in shares]


def _claim_portions(claim: Json, fleet: Fleet) -> Iterator[Portion]:
    allocated = Counter(request for request, _ in taken_devices(claim))
    counts: Counter[str] = Counter()
    for options in device_requests(claim):
        if allocated:
            for option in options:
                counts[option.device_class] += allocated[option.name]
        else:  # it waits for its first choice
            counts[options[0].device_class] += options[0].devices
    for name, count in counts.items():
        if count and fleet.device_classes.get(name):
            yield Portion(claim["metadata"]["uid"], name, count * 1000)


def _portions(pod: Pod, requests: Amounts, fleet: Fleet, claims: Claims) -> Iterator[Portion]:
    uid, status = pod.metadata["uid"], mapping(pod.raw, "status")
    for name, amount in requests.items():
        if fleet.gpu_vendor(name):
            yield Portion(uid, name, amount)
    for key in KAI_AMOUNTS if pod.spec.get("schedulerName") in fleet.policy.kai_schedulers else ():
        if (amount := milli(pod.annotations.get(key)) or 0) > 0:
            yield Portion(uid, key, amount)
    # The status names the claims that were made from a template, or for a resource that DRA serves.
    for reference in (
        *(pod.spec.get("resourceClaims") or ()),
        *objects(status.get("resourceClaimStatuses")),
        mapping(status, "extendedResourceClaimStatus"),
    ):
        if claim := claims.get(f"{pod.namespace}/{reference.get('resourceClaimName', '')}"):
            yield from _claim_portions(claim, fleet)


def read_holding(raw: Json, fleet: Fleet, claims: Claims = NOTHING) -> Holding:
    pod, status = Pod(raw, raw["metadata"]["namespace"]), mapping(raw, "status")
    node = pod.spec.get("nodeName") or ""
    scheduled = mapping(condition(raw, "PodScheduled")).get("lastTransitionTime")
    requests = requests_of(pod)
    for each in objects(mapping(status, "extendedResourceClaimStatus").get("requestMappings")):
        requests.pop(each["resourceName"], None)  # its claim counts instead
    return Holding(
        namespace=pod.namespace,
        name=pod.metadata["name"],
        uid=pod.metadata["uid"],
        owner=owner_of(raw),
        node=node,
        since=(node and scheduled) or pod.metadata["creationTimestamp"],
        ready=bool(condition(raw, "Ready")),
        terminating=is_terminating(raw),
        requests=requests,
        portions=list(_portions(pod, requests, fleet, claims)),
        shares=hami_shares(pod),
    )
