"""The GPUs that DRA drivers publish, and how many of them are claimed."""

from collections.abc import Iterable, Mapping

from webhook.analysis.fleet.slices import ANY_TYPE, DraDevice
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects, text

DeviceId = tuple[str, ...]
"""Driver, pool and name."""


def claimed_devices(claims: Iterable[Json]) -> dict[DeviceId, set[str]]:
    """The namespaces that hold each device. Access for monitoring takes nothing."""
    holders: dict[DeviceId, set[str]] = {}
    for claim in claims:
        for result in objects(mapping(claim, "status", "allocation", "devices").get("results")):
            if not result.get("adminAccess"):
                device = tuple(text(result.get(key)) for key in ("driver", "pool", "device"))
                holders.setdefault(device, set()).add(claim["metadata"]["namespace"])
    return holders


def _by_node_and_class(fleet: Fleet) -> dict[tuple[str, str], dict[DeviceId, DraDevice]]:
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


def capacity(fleet: Fleet, claimed: Mapping[DeviceId, set[str]] | None, namespace: str | None) -> list[Json]:
    """Rows like those of `usage.capacity`. `claimed` is None if the claims could not be read."""
    rows = []
    for (node, name), devices in sorted(_by_node_and_class(fleet).items()):
        largest = max(devices.values(), key=lambda device: device.memory or 0)
        holders = [claimed[each] for each in devices if each in claimed] if claimed else []
        row = {
            "node": node,
            "resource": name,
            "product": largest.product or None,
            "memoryMiB": largest.memory,
            "physical": None,
            "sharing": None,
            "total": len(devices),
            "unhealthy": 0,
            "used": None if claimed is None else len(holders),
            "free": None if claimed is None else len(devices) - len(holders),
            "notes": ["dra"],
        }
        if namespace:
            row["usedInNamespace"] = None if claimed is None else sum(namespace in each for each in holders)
        rows.append(row)
    return rows
