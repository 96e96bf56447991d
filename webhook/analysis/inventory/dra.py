"""The GPUs that DRA drivers publish: which are claimed, and how many more could be."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from webhook.analysis.fleet.slices import ANY_TYPE, DraDevice
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, text

DeviceId = tuple[str, ...]
"""Driver, pool and name."""
CountersLeft = Mapping[tuple[str, ...], int]
"""By driver, pool and counter."""


def taken_devices(claim: Json) -> Iterator[tuple[str, DeviceId]]:
    """Each with the request that it meets. Access for monitoring takes nothing."""
    for result in objects(mapping(claim, "status", "allocation", "devices").get("results")):
        if not result.get("adminAccess"):
            request, *device = (text(result.get(key)) for key in ("request", "driver", "pool", "device"))
            yield request, tuple(device)


def claimed_devices(claims: Iterable[Json]) -> dict[DeviceId, set[str]]:
    """The namespaces that hold each device."""
    holders: dict[DeviceId, set[str]] = {}
    for claim in claims:
        for _, device in taken_devices(claim):
            holders.setdefault(device, set()).add(claim["metadata"]["namespace"])
    return holders


def by_node_and_class(fleet: Fleet) -> dict[tuple[str, str], dict[DeviceId, DraDevice]]:
    """A device goes under its vendor's own class, else another that selects it, else its driver."""
    gpu_classes = [name for name in sorted(fleet.dra_classes) if fleet.device_classes.get(name)]
    gpu_classes.sort(key=lambda name: name in names.DEVICE_CLASSES)
    selecting = {
        (fleet.dra_classes[name].driver, fleet.dra_classes[name].device_type): name for name in gpu_classes
    }
    drivers = {*names.DEVICE_CLASSES, *(driver for driver, _ in selecting)}
    grouped: dict[tuple[str, str], dict[DeviceId, DraDevice]] = {}
    for each in fleet.dra_devices.slices:
        for device in each.devices if each.driver in drivers else ():
            name = selecting.get((each.driver, device.type)) or selecting.get(
                (each.driver, ANY_TYPE), each.driver
            )
            grouped.setdefault((each.node, name), {})[each.driver, each.pool, device.name] = device
    return grouped


def counters_left(fleet: Fleet, claimed: Collection[DeviceId]) -> CountersLeft:
    left: Counter[tuple[str, ...]] = Counter()
    for each in fleet.dra_devices.slices:
        left.update({(each.driver, each.pool, name): amount for name, amount in each.counters})
        for device in each.devices:
            if (each.driver, each.pool, device.name) in claimed:
                left.subtract({(each.driver, each.pool, name): amount for name, amount in device.consumes})
    return left


def most_at_once(devices: Mapping[DeviceId, DraDevice], left: CountersLeft) -> int:
    """Partitions of one card exclude each other, so this takes the smallest for as long as they fit."""
    spent: Counter[tuple[str, ...]] = Counter()
    count = 0
    for key in sorted(devices, key=lambda key: sum(amount for _, amount in devices[key].consumes)):
        driver, pool, _ = key
        needed = {(driver, pool, name): amount for name, amount in devices[key].consumes}
        if all(spent[counter] + amount <= left.get(counter, 0) for counter, amount in needed.items()):
            spent.update(needed)
            count += 1
    return count
