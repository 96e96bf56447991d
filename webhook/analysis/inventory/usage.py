"""Who holds each node's resources now."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.analysis.fit.demand import Amounts, read_demand
from webhook.analysis.fit.nearest_node import MIG_STATE_LABEL
from webhook.analysis.fleet import hami
from webhook.analysis.fleet.hardware import Devices
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.selectors import CORDON
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.pod.model import INIT, Json, Pod
from webhook.model.pod.unvalidated import mapping, text

_ALLOCATED = "hami.io/vgpu-devices-allocated"


class Holder(NamedTuple):
    """A Pod that has a node and has not ended."""

    namespace: str
    name: str
    node: str
    amounts: Amounts
    shares: Sequence[tuple[str, int, int]]
    """What HAMi gave it: UUID, MiB and cores."""
    terminating: bool


class Cluster(NamedTuple):
    fleet: Fleet
    raw_nodes: Mapping[str, Json]
    holders: Mapping[str, Sequence[Holder]] | None
    """By node. None if the Pods could not be read."""


def read_holder(raw: Json, fleet: Fleet) -> Holder:
    pod = Pod(raw, raw["metadata"]["namespace"])
    allocation = hami.read_allocation(text(pod.annotations.get(_ALLOCATED)))
    # Newer HAMi lists init containers first. Their shares return before the Pod runs.
    if len(allocation) > len(pod.containers):
        allocation = [
            each for each, owner in zip(allocation, pod.containers, strict=False) if owner.kind != INIT
        ]
    return Holder(
        pod.namespace,
        pod.metadata["name"],
        text(pod.spec.get("nodeName")),
        {**read_demand(pod, fleet, admitted=True).totals(), "pods": 1000},
        [share for shares in allocation for share in shares],
        "deletionTimestamp" in pod.metadata,
    )


def by_node(holders: Iterable[Holder]) -> dict[str, list[Holder]]:
    grouped: dict[str, list[Holder]] = {}
    for holder in holders:
        grouped.setdefault(holder.node, []).append(holder)
    return grouped


def used(resource: str, holders: Iterable[Holder]) -> int:
    return sum(holder.amounts.get(resource, 0) for holder in holders)


def card_loads(raw_node: Json, holders: Iterable[Holder]) -> dict[str, hami.Load]:
    """In the order of the node's cards."""
    annotation = text(mapping(raw_node, "metadata", "annotations").get(hami.REGISTER))
    loads = dict.fromkeys(hami.read_cards(annotation), hami.Load())
    for holder in holders:
        for uuid, memory, cores in holder.shares:
            card = uuid.partition("[")[0]  # a MIG instance follows in brackets
            if load := loads.get(card):
                loads[card] = hami.Load(load.slots + 1, load.memory + memory, load.cores + cores)
    return loads


def _used_units(resource: str, node: Node, holders: Sequence[Holder]) -> int:
    if node.cards and resource in (names.HAMI_MEMORY, names.HAMI_CORES):
        column = 1 if resource == names.HAMI_MEMORY else 2
        return sum(int(share[column]) for holder in holders for share in holder.shares)
    return used(resource, holders) // 1000


def _totals(node: Node, fleet: Fleet) -> Iterator[tuple[str, int, int]]:
    """Each resource with its healthy and its unhealthy units."""
    for resource in fleet.healed.gpu_resources:
        if resource in node.allocatable or resource in node.unhealthy:
            yield resource, node.allocatable.get(resource, 0) // 1000, node.unhealthy.get(resource, 0) // 1000
    if node.cards:
        yield names.HAMI_MEMORY, sum(card.memory for card in node.cards if card.healthy), 0
        yield names.HAMI_CORES, sum(card.cores for card in node.cards if card.healthy), 0


def notes(node: Node) -> list[str]:
    found = [
        "cordoned" if taint == CORDON else taint.key.partition("/")[2]
        for taint in node.taints
        if taint.passing
    ]
    state = node.labels.get(MIG_STATE_LABEL, "success")
    return list(dict.fromkeys(found + ([] if state == "success" else [f"mig-{state}"])))


def capacity(
    fleet: Fleet, holders: Mapping[str, Sequence[Holder]] | None, namespace: str | None
) -> list[Json]:
    """One row for each node and kind of GPU. `holders` is None if the Pods could not be read."""
    rows = []
    for node in sorted(
        fleet.nodes.members(fleet.healed.gpu_nodes & ~fleet.pools), key=lambda node: node.name
    ):
        here = (holders or {}).get(node.name, ())
        for resource, total, unhealthy in _totals(node, fleet):
            devices = node.devices.get(resource, Devices())
            taken = None if holders is None else _used_units(resource, node, here)
            row = {
                "node": node.name,
                "resource": resource,
                "product": devices.product or None,
                "memoryMiB": devices.memory,
                "physical": devices.physical,
                "sharing": devices.sharing or None,
                "total": total,
                "unhealthy": unhealthy,
                "used": taken,
                "free": None if taken is None else max(total - taken, 0),
                "notes": notes(node) + ([f"{unhealthy} unhealthy"] if unhealthy else []),
            }
            if namespace:
                own = [holder for holder in here if holder.namespace == namespace]
                row["usedInNamespace"] = None if taken is None else _used_units(resource, node, own)
            rows.append(row)
    return rows
