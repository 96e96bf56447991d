"""Seeded Pods and fleets, and an author who does to the letter what a fit warning says."""

import copy
import re

from tests.support.fleets import GPU, PRESENT, affinity, container, discovered, node

SLICES = ["nvidia.com/mig-1g.10gb", "nvidia.com/mig-2g.20gb", "nvidia.com/mig-3g.40gb"]
_MODELS = [("Tesla-T4", 15360), ("NVIDIA-L4", 23034), ("NVIDIA-A100", 81920)]
_TAINTS = [
    f"{GPU}=present:NoSchedule",
    f"{GPU}:NoSchedule",
    "sku=gpu:NoSchedule",
    "team=vision:NoExecute",
    "spot:PreferNoSchedule",
    "node.kubernetes.io/disk-pressure:NoSchedule",
]
_TOLERATIONS = [
    {"operator": "Exists"},
    {"key": "sku", "value": "gpu"},
    {"key": "sku", "value": "cpu"},
    {"key": "team", "operator": "Exists", "effect": "NoSchedule"},
    {"key": "team", "operator": "Exists", "effect": "NoExecute"},
    {"key": GPU, "value": "present", "effect": "NoSchedule"},
]
_EXPRESSIONS = [
    "zone In a",
    "zone In b,c",
    "zone NotIn a",
    "zone Exists",
    "zone DoesNotExist",
    f"{GPU}.memory Gt 15360",
    f"{GPU}.memory Gt 15359",
    f"{GPU}.memory Gt 90000",
    f"{GPU}.memory Lt 23034",
    f"{GPU}.memory Gt 8Gi",
    f"{GPU}.product In NVIDIA-L4,NVIDIA-H100",
    f"{GPU}.present NotIn true",
]


def _some(random, chance, choices):
    return [each for each in choices if random.random() < chance]


def _random_node(random, name):
    offers = {
        "cpu": random.choice(["4", "7500m", "32"]),
        "memory": random.choice(["15Gi", "65321004Ki", "256G"]),
    }
    count = random.choice([1, 2, 2, 4, 8])
    labels = discovered(*random.choice(_MODELS), count, "mixed")
    kind = random.choice(["whole"] * 4 + ["bare", "mig", "mig", "sliced", "renamed", "cpu"])
    if kind == "mig":
        offers |= {GPU: random.choice([0, 0, 1]), **{each: random.randint(0, 3) for each in SLICES}}
    elif kind in ("sliced", "renamed"):
        offers[GPU + (".shared" if kind == "renamed" else "")] = count * 4
        labels[f"{GPU}.replicas"] = "4"
    elif kind != "cpu":
        offers[GPU] = count
    offers |= dict(_some(random, 0.4, [("example.com/nic", 2), ("ephemeral-storage", "100Gi")]))
    labels = {"bare": random.choice([{}, PRESENT]), "cpu": {}}.get(kind, labels)
    labels = {**labels, **dict(_some(random, 0.7, [("zone", random.choice("abc"))]))}
    taints = random.choice([[], [], [], *([each] for each in _TAINTS), _TAINTS[2:4]])
    return node(name, offers, labels, taints=taints, unschedulable=random.random() < 0.08)


def random_fleet(random):
    return [_random_node(random, f"node-{index}") for index in range(random.randint(1, 6))]


def _random_container(random, name, gpu_chance, **fields):
    resource = random.choice([GPU] * 9 + [*SLICES, f"{GPU}.shared"])
    limits = dict(_some(random, gpu_chance, [(resource, random.choice([1, 1, 1, 1, 2, 2, 3, 9]))]))
    limits |= dict(_some(random, 0.04, [("example.com/nic", random.choice([1, 3]))]))
    made = container(limits, name, **fields)
    sizes = {"cpu": ["250m", "2", "4", "7501m", "40"], "memory": ["1Gi", "8Gi", "15Gi", "63Gi", "300G"]}
    asked = [(each, random.choice(choices)) for each, choices in sizes.items()]
    asked = _some(random, 0.25, asked) + _some(random, 0.03, [("ephemeral-storage", "60Gi")])
    made["resources"].setdefault(random.choice(["limits", "requests"]), {}).update(asked)
    return made


def random_pod(random):
    """Most such Pods fit nowhere, so the plainest of a few is taken."""
    return min((_any_pod(random) for _ in range(random.choice([1, 2, 8]))), key=lambda each: len(str(each)))


def _any_pod(random):
    spec = {"containers": [_random_container(random, "app", 1)]}
    spec["containers"] += _some(random, 0.25, [_random_container(random, "second", 0.6)])
    starting = [
        _random_container(random, "early", 0.5),
        _random_container(random, "sidecar", 0.5, restartPolicy="Always"),
        _random_container(random, "late", 0.5),
    ]
    spec["initContainers"] = _some(random, 0.2, starting)
    spec["tolerations"] = _some(random, 0.12, _TOLERATIONS)
    selectors = [
        ("zone", random.choice("abd")),
        (f"{GPU}.product", random.choice(_MODELS)[0]),
        ("disk", "ssd"),
    ]
    spec["nodeSelector"] = dict(_some(random, 0.08, selectors))
    if random.random() < 0.25:
        terms = [
            random.sample(_EXPRESSIONS, random.choice([0, 1, 1, 1, 2, 2]))
            for _ in range(random.randint(1, 2))
        ]
        spec["affinity"] = affinity(*terms)
    elif random.random() < 0.08:
        field = {"key": "metadata.name", "operator": random.choice(["In", "NotIn"]), "values": ["node-1"]}
        spec["affinity"] = affinity([])
        _terms(spec)[0]["matchFields"] = [field]
    if random.random() < 0.1:
        spec["runtimeClassName"] = "zoned"
        spec["nodeSelector"].pop("zone", None)
    if random.random() < 0.08 and "cpu" not in str(spec["containers"] + spec["initContainers"]):
        spec["resources"] = {random.choice(["limits", "requests"]): {"cpu": random.choice(["4", "8", "64"])}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "seeded-"}, "spec": spec}


ZONED_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "zoned"},
    "handler": "zoned",
    "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}},
    "scheduling": {"nodeSelector": {"zone": "a"}, "tolerations": [{"key": "sku", "operator": "Exists"}]},
}


def _terms(spec):
    return spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]


def _resources(spec, name):
    if name is None:
        return spec["resources"]
    containers = spec["containers"] + spec.get("initContainers", [])
    return next(each for each in containers if each["name"] == name)["resources"]


def _change_resources(spec, name, removed, written):
    resources = _resources(spec, name)
    for amounts in resources.values():
        for resource in re.split(", | and ", removed):
            amounts.pop(resource, None)
    resources.setdefault("limits", {}).update(re.findall(r"([\w./-]+): (\w+)", written))


def _change_affinity(spec, old, new):
    for term in _terms(spec):
        for entries in term.values():
            for entry in list(entries):
                if f"{entry['key']} {entry['operator']} {','.join(entry.get('values', []))}".strip() == old:
                    if new:
                        entry["values"] = new.split()[2].split(",")
                    else:
                        entries.remove(entry)


def follow_on_pod(order, pod):
    spec = pod["spec"]
    where = r"""(?:[a-z ]+ "(\S+)"|the Pod's own resources)"""
    if match := re.fullmatch(rf"set the (\S+) request to (\S+) in {where}", order):
        _resources(spec, match[3]).setdefault("requests", {})[match[1]] = match[2]
    elif match := re.fullmatch(rf"set (\S+) to (\S+) in {where}", order):
        _change_resources(spec, match[3], match[1], f"{match[1]}: {match[2]}")
    elif match := re.fullmatch(rf"replace (.+) with (.+) in {where}", order):
        _change_resources(spec, match[3], match[1], match[2])
    elif match := re.fullmatch(rf"remove (.+) from {where}", order):
        _change_resources(spec, match[2], match[1], "")
    elif match := re.fullmatch(r'set nodeSelector (\S+): "(\S*)"', order):
        spec["nodeSelector"][match[1]] = match[2]
    elif match := re.fullmatch(r"remove nodeSelector (\S+)", order):
        del spec["nodeSelector"][match[1]]
    elif match := re.fullmatch(r'(?:change|remove) the affinity "([^"]+)"(?: to "([^"]+)")?', order):
        _change_affinity(spec, match[1], match[2])
    elif order == "remove the required node affinity":
        del spec["affinity"]
    elif match := re.fullmatch(r"add the toleration \{(.+)\}", order):
        spec.setdefault("tolerations", []).append(dict(pair.split(": ") for pair in match[1].split(", ")))
    else:
        raise AssertionError(f"an author could not follow: {order}")


def follow(warning, pod, nodes):
    """Copies of the Pod and the nodes, changed as the warning's own words say."""
    pod, nodes = copy.deepcopy((pod, nodes))
    named = {each["metadata"]["name"]: each for each in nodes}
    for order in warning.partition("; ")[2].partition(". ")[0].split(", and "):
        if match := re.fullmatch(r"run kubectl uncordon (\S+)", order):
            named[match[1]]["spec"]["unschedulable"] = False
        elif match := re.fullmatch(r"wait for node (\S+) to recover", order):
            spec = named[match[1]]["spec"]
            spec["taints"] = [each for each in spec["taints"] if "kubernetes.io" not in each["key"]]
        elif match := re.fullmatch(r"label node (\S+) with (\S+)=(\S*)", order):
            named[match[1]]["metadata"]["labels"][match[2]] = match[3]
        else:
            follow_on_pod(order, pod)
    return pod, nodes
