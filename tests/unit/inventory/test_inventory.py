"""What Pods hold through DRA, and what that leaves of a node."""

import pytest

from tests.support.fleets import GPU, device_class, gpu_node, pod_asking, resource_slice
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory import capacity
from webhook.analysis.inventory.cluster import Inventory

WHOLE, MIG = "gpu.nvidia.com", "mig.nvidia.com"
CLASSES = [device_class(), device_class(MIG, "mig")]
STORED = {"namespace": "team", "uid": "p", "creationTimestamp": "2030-01-01T12:00:00Z"}


def claim(class_name, devices, allocated=True, **access):
    request = {"name": "r", "exactly": {"deviceClassName": class_name, "count": len(devices), **access}}
    results = [{"request": "r", "driver": WHOLE, "pool": "n", "device": each, **access} for each in devices]
    return {
        "metadata": {"name": "c", "namespace": "team", "uid": "c"},
        "spec": {"devices": {"requests": [request]}},
        "status": {"allocation": {"devices": {"results": results}}} if allocated else {},
    }


def counted(objects, held_claim, holder=None):
    """What the Pod holds, and the total, used and free of each resource."""
    holder = holder or pod_asking({"cpu": 1}, nodeName="n", resourceClaims=[{"resourceClaimName": "c"}])
    fleet = Fleet.from_objects(objects, complete=True)
    inventory = Inventory(fleet, {}, {"team/c": held_claim}, has_every_pod=True)
    inventory.add({**holder, "metadata": {"name": "app", **STORED}})
    held = {each.resource: each.thousandths // 1000 for one in inventory.on("n") for each in one.portions}
    return held, {
        row["resource"]: (row["total"], row["used"], row["free"]) for row in capacity.rows(inventory)
    }


@pytest.mark.parametrize("allocated", [True, False])
def test_admin_access_takes_nothing(allocated):
    monitor = claim(WHOLE, ["gpu-0", "gpu-1"], allocated, adminAccess=True)

    assert counted([*CLASSES, resource_slice("n", 2)], monitor) == ({}, {WHOLE: (2, 0, 2)})


def test_a_resource_that_dra_may_serve_counts_once_wherever_it_comes_from():
    serving = device_class()
    serving["spec"]["extendedResourceName"] = GPU
    holder, made = pod_asking({GPU: 2}, nodeName="n"), claim(WHOLE, ["gpu-0", "gpu-1"])
    status = {
        "extendedResourceClaimStatus": {"resourceClaimName": "c", "requestMappings": [{"resourceName": GPU}]}
    }

    by_plugin = counted([serving, gpu_node("n", 4)], {}, holder)
    by_dra = counted([serving, resource_slice("n", 4)], made, {**holder, "status": status})

    assert by_plugin == ({GPU: 2}, {GPU: (4, 2, 2)})
    assert by_dra == ({WHOLE: 2}, {WHOLE: (4, 2, 2)})


def partitionable_card():
    """Four memory slices, and every placement of 4, 2 and 1 of them. The counters have their own slice."""

    def counters(start, size):
        slices = {f"memory-slice-{index}": {"value": "1"} for index in range(start, start + size)}
        return {"memory": {"value": f"{6 * size}Gi"}, **slices}

    def device(name, kind, start, size):
        consumes = [{"counterSet": "card", "counters": counters(start, size)}]
        return {"name": name, "attributes": {"type": {"string": kind}}, "consumesCounters": consumes}

    devices, shared = resource_slice("n", 0), resource_slice("n", 0, "counters")
    shared["spec"]["sharedCounters"] = [{"name": "card", "counters": counters(0, 4)}]
    devices["spec"]["devices"] = [device("gpu-0", "gpu", 0, 4)] + [
        device(f"{size}g-{start}", "mig", start, size) for size in (4, 2, 1) for start in range(0, 4, size)
    ]
    return [devices, shared]


@pytest.mark.parametrize(
    ("class_name", "taken", "whole", "partitions"),
    [
        (MIG, [], (1, 0, 1), (4, 0, 4)),
        (MIG, ["2g-0"], (1, 0, 0), (4, 1, 2)),
        (MIG, ["2g-2", "1g-1"], (1, 0, 0), (4, 2, 1)),
        (WHOLE, ["gpu-0"], (1, 1, 0), (4, 0, 0)),
    ],
)
def test_partitions_that_exclude_each_other_are_not_added_up(class_name, taken, whole, partitions):
    _, rows = counted([*CLASSES, *partitionable_card()], claim(class_name, taken))

    assert rows == {WHOLE: whole, MIG: partitions}
