"""The devices that DRA drivers publish in ResourceSlices."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.analysis.fleet.node import interned
from webhook.model.gpu.quantity import milli, whole
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import integer, mapping, objects, text

ANY_TYPE = ""

Counters = tuple[tuple[str, int], ...]
"""Thousandths by "set/counter". Devices that draw on one counter are partitions of one card."""


class DraDevice(NamedTuple):
    name: str
    type: str
    """NVIDIA's driver tells `gpu`, `mig` and `vfio` apart by this attribute."""
    product: str
    memory: int | None
    """In MiB."""
    consumes: Counters


class ResourceSlice(NamedTuple):
    driver: str
    pool: str
    generation: int
    node: str
    """Empty where several nodes can reach the devices."""
    devices: tuple[DraDevice, ...]
    shareable: bool
    """A device may be allocated several times."""
    counters: Counters
    """They serve the devices of its whole pool."""


@dataclass(frozen=True)
class PublishedDevices:
    slices: tuple[ResourceSlice, ...] = ()
    most_on_a_node: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """By driver and device type. An upper bound, since partitions may exclude each other."""
    uncountable: frozenset[str] = frozenset()
    """The drivers whose slices put no bound on what one Pod can get."""


def _counters(counter_sets: object, name_key: str) -> Counters:
    amounts = (
        (f"{text(each.get(name_key))}/{name}", milli(mapping(counter).get("value")) or 0)
        for each in objects(counter_sets)
        for name, counter in mapping(each, "counters").items()
    )
    return tuple(map(interned, amounts))


def _device(raw: Json) -> DraDevice:
    details = mapping(raw, "basic") or raw  # v1beta1 nests them
    memory = whole(mapping(details, "capacity", "memory").get("value"))
    kind, product = (
        text(mapping(details, "attributes", key).get("string")) for key in ("type", "productName")
    )
    consumes = _counters(details.get("consumesCounters"), "counterSet")
    return DraDevice(text(raw.get("name")), kind, product, memory and memory >> 20, consumes)


def read_slice(raw: Json) -> ResourceSlice:
    spec = mapping(raw, "spec")
    pool, devices = mapping(spec, "pool"), objects(spec.get("devices"))
    return ResourceSlice(
        text(spec.get("driver")),
        text(pool.get("name")),
        integer(pool.get("generation")) or 0,
        text(spec.get("nodeName")),
        tuple(map(_device, devices)),
        any((mapping(each, "basic") or each).get("allowMultipleAllocations") for each in devices),
        _counters(spec.get("sharedCounters"), "name"),
    )


def published(slices: Mapping[str, ResourceSlice]) -> PublishedDevices:
    """Only the newest generation of a pool counts, as for the scheduler."""
    oldest_first = sorted(slices.values(), key=lambda each: each.generation)
    newest = {(each.driver, each.pool): each.generation for each in oldest_first}
    current = tuple(each for each in oldest_first if each.generation == newest[each.driver, each.pool])
    counts = Counter(
        (each.driver, kind, each.node)
        for each in current
        for device in each.devices
        for kind in {device.type, ANY_TYPE}
    )
    most: dict[tuple[str, str], int] = {}
    for (driver, kind, _), count in counts.items():
        most[driver, kind] = max(most.get((driver, kind), 0), count)
    uncountable = frozenset(
        each.driver for each in current if each.devices and (each.shareable or not each.node)
    )
    return PublishedDevices(current, most, uncountable)
