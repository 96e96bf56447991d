"""Simulated nodes."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import node
from webhook.model.gpu.names import near_miss

_MIG = ("1g.10gb", "2g.20gb", "3g.40gb")


def real_sized_node(index):
    """One of 20 shapes. Feature discovery's labels and the kubelet's image list make it about 14 KB."""
    shape = index % 20
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{each}": "true" for each in range(70)}
    labels |= {
        "node.kubernetes.io/instance-type": f"gpu-{shape}",
        "nvidia.com/gpu.product": f"NVIDIA-Model-{shape}",
        "nvidia.com/gpu.memory": str(16384 * (1 + shape % 5)),
        "nvidia.com/gpu.count": "8",
        "nvidia.com/mig.strategy": "mixed",
    }
    offers = {"nvidia.com/gpu": "8", "cpu": str(32 + shape)}
    if shape % 5 == 1:
        offers |= {"nvidia.com/gpu": "4"} | {f"nvidia.com/mig-{profile}": "2" for profile in _MIG}
    built = node(f"gpu-{index:05}", labels, offers)
    if shape % 5 == 2:
        cards = "".join(f"GPU-{index:08}-{card},10,32768,100,NVIDIA-Model,0,true:" for card in range(8))
        built["metadata"]["annotations"] = {"hami.io/node-nvidia-register": cards}
        built["status"]["allocatable"]["nvidia.com/gpu"] = "80"
    built["status"]["images"] = [
        {
            "names": [
                f"example.com/team/image-{each}@sha256:{each:064x}",
                f"example.com/team/image-{each}:1",
            ],
            "sizeBytes": 10**9,
        }
        for each in range(50)
    ]
    return built


def add_real_sized(plane, count):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: plane.api.create(real_sized_node(index)), range(count)))


def _wanted_labels(spec):
    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms") or [
        {}
    ]
    required = {
        each["key"]: each.get("values", ["true"])[0]
        for each in terms[0].get("matchExpressions", ())
        if each["operator"] in ("In", "Exists")
    }
    return required | spec.get("nodeSelector", {})


def add_suitable(plane, pods):
    """A node for each selector and set of devices. In the cluster that a Pod was written for, it fits."""
    shapes = {}
    for each in pods:
        containers = each["spec"]["containers"] + each["spec"].get("initContainers", [])
        asked = {name for one in containers for name in one.get("resources", {}).get("limits", ())}
        offers = {
            name: "1Ti" if name.startswith("hugepages-") else "64" for name in asked if not near_miss(name)
        }
        offers |= {"cpu": "256", "memory": "4Ti", "ephemeral-storage": "16Ti"}
        shape = _wanted_labels(each["spec"]), offers
        shapes[json.dumps(shape, sort_keys=True)] = shape
    for index, (labels, offers) in enumerate(shapes.values()):
        plane.api.submit(node(f"suitable-{index}", labels, offers))
