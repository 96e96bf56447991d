"""Each node's GPUs by kind: total, used and free."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from webhook.analysis.fit.nearest_node import MIG_STATE_LABEL
from webhook.analysis.fit.phrases import counted
from webhook.analysis.fleet.allowed import is_allowed
from webhook.analysis.fleet.gpu_models import model_of
from webhook.analysis.fleet.hardware import Devices, models
from webhook.analysis.fleet.node import Node
from webhook.analysis.fleet.selectors import CORDON
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory import dra
from webhook.analysis.inventory.cluster import Inventory
from webhook.analysis.inventory.holdings import Holding, requested
from webhook.model.gpu import names
from webhook.model.pod.model import Json

_COUNTS = ("total", "used", "free", "usedInNamespace")
_UNHEALTHY = " unhealthy"


def _used_units(resource: str, node: Node, holdings: Sequence[Holding]) -> int:
    if node.cards and resource == names.HAMI_MEMORY:
        return sum(share.memory for each in holdings for share in each.shares)
    if node.cards and resource == names.HAMI_CORES:
        return sum(share.cores for each in holdings for share in each.shares)
    return requested(resource, holdings) // 1000


def _totals(node: Node, fleet: Fleet) -> Iterator[tuple[str, int, int]]:
    """Each resource with its healthy and its unhealthy units."""
    for resource in fleet.healed.gpu_resources:
        if resource in node.allocatable or resource in node.unhealthy:
            yield resource, node.allocatable.get(resource, 0) // 1000, node.unhealthy.get(resource, 0) // 1000
    if node.cards:
        yield names.HAMI_MEMORY, sum(card.memory for card in node.cards if card.healthy), 0
        yield names.HAMI_CORES, sum(card.cores for card in node.cards if card.healthy), 0


def _notes(node: Node) -> list[str]:
    found = [
        "cordoned" if taint == CORDON else taint.key.partition("/")[2]
        for taint in node.taints
        if taint.passing
    ]
    state = node.labels.get(MIG_STATE_LABEL, "success")
    return list(dict.fromkeys(found + ([] if state == "success" else [f"mig-{state}"])))


def _unhealthy_note(count: int) -> list[str]:
    return [f"{count}{_UNHEALTHY}"] if count else []


def _row(node: str, resource: str, devices: Devices, total: int, unhealthy: int, notes: list[str]) -> Json:
    """Its use is unknown so far."""
    return {
        "node": node,
        "resource": resource,
        "product": devices.product or None,
        "memoryMiB": devices.memory,
        "physical": devices.physical,
        "sharing": devices.sharing or None,
        "total": total,
        "unhealthy": unhealthy,
        "used": None,
        "free": None,
        "notes": notes + _unhealthy_note(unhealthy),
        "usedInNamespace": None,
    }


def device_plugin_rows(inventory: Inventory, namespace: str | None = None) -> Iterator[Json]:
    fleet = inventory.fleet
    nodes = fleet.nodes.members(fleet.healed.gpu_nodes & ~fleet.pools)
    for node in sorted(nodes, key=lambda node: node.name):
        here = inventory.on(node.name)
        own = [each for each in here if each.namespace == namespace]
        for resource, total, unhealthy in _totals(node, fleet):
            devices = node.devices.get(resource, Devices())._replace(product=model_of(node, resource).product)
            row = _row(node.name, resource, devices, total, unhealthy, _notes(node))
            if inventory.has_every_pod:
                row["used"] = _used_units(resource, node, here)
                row["free"] = max(total - row["used"], 0)
                row["usedInNamespace"] = _used_units(resource, node, own)
            yield row


def _dra_rows(inventory: Inventory, namespace: str | None) -> Iterator[Json]:
    fleet, claimed = inventory.fleet, dra.claimed_devices((inventory.claims or {}).values())
    when_empty, now = dra.counters_left(fleet, ()), dra.counters_left(fleet, claimed)
    for (node, name), devices in sorted(dra.by_node_and_class(fleet).items()):
        product = models(each.product for each in devices.values())
        memory = max(each.memory or 0 for each in devices.values()) or None
        total = dra.most_at_once(devices, when_empty)
        row = _row(node, name, Devices(None, product, memory), total, 0, ["dra"])
        if inventory.claims is not None:
            unclaimed = {key: each for key, each in devices.items() if key not in claimed}
            row["used"] = len(devices) - len(unclaimed)
            row["free"] = dra.most_at_once(unclaimed, now)
            row["usedInNamespace"] = sum(namespace in claimed.get(key, ()) for key in devices)
        yield row


def rows(inventory: Inventory, namespace: str | None = None) -> list[Json]:
    """One for each node and kind of GPU. With a `namespace`, they also say how much that one uses."""
    found = [*device_plugin_rows(inventory, namespace), *_dra_rows(inventory, namespace)]
    if not namespace:
        for row in found:
            del row["usedInNamespace"]
    elif (allowance := inventory.fleet.policy.models_for(namespace)) is not None:
        for row in found:
            row["allowed"] = is_allowed(row["product"] or "", allowance)
            row["notes"] += [] if row["allowed"] else ["not allowed"]
    return sorted(found, key=lambda row: row["node"])


def _sums(members: Sequence[Json]) -> Json:
    """What is unknown of one is unknown of all."""
    counts = {key: [row[key] for row in members] for key in _COUNTS if key in members[0]}
    return {key: None if None in each else sum(each) for key, each in counts.items()}


def _grouped(node_rows: Iterable[Json], *keys: str) -> Iterator[tuple[Json, list[Json]]]:
    groups: dict[tuple[str, ...], list[Json]] = {}
    for row in node_rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return ((dict(zip(keys, values, strict=True)), members) for values, members in groups.items())


def totals(node_rows: Iterable[Json]) -> list[Json]:
    return [group | _sums(members) for group, members in _grouped(node_rows, "resource")]


def by_model(node_rows: Iterable[Json]) -> list[Json]:
    """Whole cards, MIG devices and shares stay apart, as their sum would mean nothing."""
    found = []
    for group, members in _grouped(node_rows, "product", "resource", "sharing"):
        unhealthy = sum(row["unhealthy"] for row in members)
        notes = Counter(note for row in members for note in row["notes"] if not note.endswith(_UNHEALTHY))
        told = [f"{note} on {counted(nodes, 'node')}" for note, nodes in notes.items()]
        told += _unhealthy_note(unhealthy)
        found.append(group | {"nodes": len(members), **_sums(members), "unhealthy": unhealthy, "notes": told})
    return sorted(found, key=lambda row: (not row["product"], row["product"] or "", row["resource"]))
