"""Reading nodes, and keeping their index right as they come and go."""

import copy
import json
from random import Random

import pytest

from tests.support.fleets import (
    GPU,
    deployment,
    discovered,
    gpu_node,
    hami_node,
    mig_node,
    node,
    pod_asking,
    said,
)
from tests.support.suggestions import random_fleet, random_pod
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import review
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.hardware import Devices
from webhook.analysis.fleet.node import read_node
from webhook.analysis.fleet.node_index import AMOUNT, DEVICES, LABEL, TRAIT, NodeIndex
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import Policy

REGISTER = "hami.io/node-nvidia-register"
SLICE = "nvidia.com/mig-1g.10gb.me"


def probed(*gpus):
    return {"gpu-warden.io/gpus": json.dumps({"version": 1, "gpus": gpus})}


WHOLE = {"product": "NVIDIA L4", "memoryMiB": 23034, "migEnabled": False}
T4 = {"product": "Tesla T4", "memoryMiB": 15360, "migEnabled": False}
CUT = {"product": "A100", "migEnabled": True, "migInstances": [{"profile": "1g.10gb+me", "memoryMiB": 9728}]}


@pytest.mark.parametrize(
    ("resource", "units", "labels", "annotations", "expected"),
    [
        (GPU, 2, {}, {}, Devices()),
        (GPU, 2, discovered(count=2), {}, Devices(2, "Tesla-T4", 15360)),
        (GPU, 8, discovered(count=2, replicas=4), {}, Devices(2, "Tesla-T4", 15360, "time-slicing")),
        (GPU, 8, discovered(count=2, replicas=1), {}, Devices(2, "Tesla-T4", 15360, "time-slicing")),
        (
            f"{GPU}.shared",
            4,
            discovered(**{"sharing-strategy": "mps"}),
            {},
            Devices(1, "Tesla-T4", 15360, "mps"),
        ),
        (GPU, 2, {}, probed(WHOLE, WHOLE, CUT), Devices(2, "NVIDIA L4", 23034)),
        (GPU, 2, {}, probed(CUT, CUT), Devices(2, "A100", 9728, slices=True)),
        (SLICE, 1, {}, probed(WHOLE, CUT), Devices(1, "A100", 9728)),
        # Feature discovery's labels tell of one model only.
        (GPU, 2, discovered(replicas=1), {}, Devices(2, "Tesla-T4", 15360)),
        (GPU, 2, discovered(), probed(T4, WHOLE), Devices(2, "NVIDIA L4, Tesla T4", 23034)),
        (GPU, 8, discovered(), probed(T4, WHOLE), Devices(2, "NVIDIA L4, Tesla T4", 23034, "time-slicing")),
        (GPU, 8, discovered(replicas=4), {}, Devices(2, "Tesla-T4", 15360, "time-slicing")),
        (GPU, 2, discovered(replicas=1), probed(T4), Devices(1, "Tesla-T4", 15360, "time-slicing")),
        # Under the mixed strategy, they count the cards that are cut too.
        (GPU, 3, discovered("A30", 24576, 4, "mixed"), {}, Devices(3, "A30", 24576)),
        (
            GPU,
            4,
            discovered("A30", 24576, 4, "mixed", replicas=2),
            {},
            Devices(2, "A30", 24576, "time-slicing"),
        ),
        (GPU, 1, {}, probed({"product": None, "memoryMiB": None}), Devices(1)),
        (
            GPU,
            10,
            {},
            {REGISTER: "GPU-1,10,15360,100,NVIDIA-T4,0,true:"},
            Devices(1, "NVIDIA-T4", 15360, "hami"),
        ),
        (GPU, 10, {}, {REGISTER: "GPU-1,10,900,100,T4,0,true,0,hami-core:"}, Devices(1, "T4", 900, "hami")),
        (
            GPU,
            20,
            {},
            hami_node(cards=2)["metadata"]["annotations"],
            Devices(2, "NVIDIA-Tesla T4", 16000, "hami"),
        ),
    ],
)
def test_the_devices_behind_a_resource(resource, units, labels, annotations, expected):
    assert read_node(node("n", {resource: units}, labels, annotations=annotations)).devices == {
        resource: expected
    }


@pytest.mark.parametrize(
    "junk", ["", "[", "[1]", '[{"count": "x"}]', "a,b:", "{}", "[" * 100_000, "-1", "9" * 5000]
)
def test_malformed_labels_and_annotations_cost_only_that_nodes_detail(junk):
    labels = {f"{GPU}.{key}": junk for key in ("count", "memory", "replicas")}
    broken = node("broken", {GPU: 4}, labels, annotations={REGISTER: junk, "gpu-warden.io/gpus": junk})
    plain = node("plain", {GPU: 4}, labels, annotations={"gpu-warden.io/gpus": junk})

    assert read_node(plain).devices == {GPU: Devices()}
    assert said("gpu-fit", pod_asking({GPU: 4, f"{GPU}mem": 90000}), [broken, hami_node()]) == ""
    assert "has 1 card" in said("gpu-fit", pod_asking({GPU: 5}), [hami_node(), broken])


def scrambled(value, random):
    """A copy with one field, at any depth, of another type."""
    value = copy.deepcopy(value)
    holder = value
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.8):
            holder[key] = random.choice([None, True, -1, 1.5, "", "x", [], [[]], {}, {"a": {}}])
            return value
        holder = holder[key]


def test_no_odd_type_in_a_node_or_a_pod_crashes_a_rule():
    spoke = 0
    for seed in range(1500):
        random = Random(seed)
        nodes = [scrambled(each, random) for each in (*random_fleet(random)[:2], hami_node())]
        manifest = random_pod(random)
        manifest["spec"] = scrambled(manifest["spec"], random)
        spoke += bool(said("gpu-fit", deployment(5, manifest), nodes))  # which asserts that nothing crashed

    assert spoke > 200


def contents(index):
    return {
        (kind, key, value): {each.name for each in index.members(members)}
        for kind in (LABEL, AMOUNT, DEVICES, TRAIT)
        for key in index.keys(kind)
        for value, members in index.groups(kind, key).items()
    }


def test_a_changed_index_equals_a_fresh_one_and_leaves_the_old_one_alone():
    random, index, current = Random(1), NodeIndex(), {}
    for _ in range(150):
        changes = [
            (each["metadata"]["name"], random.choice([None, read_node(each)]))
            for each in random_fleet(random)
        ]
        current.update(changes)
        before, old = contents(index), index

        index = index.changed(changes)

        assert contents(index) == contents(NodeIndex().changed(current.items()))
        assert contents(old) == before


def test_remembered_answers_equal_fresh_ones():
    nodes = random_fleet(Random(3))
    kept = Facts(Fleet.from_objects(nodes, complete=True).with_policy(policy := Policy()))

    for seed in [*range(300), *range(300)]:
        manifest = random_pod(Random(seed))
        fresh = Facts(Fleet.from_objects(nodes, complete=True))
        remembered, expected = (
            review(Request.creating(manifest, "a"), policy, each) for each in (kept, fresh)
        )
        assert remembered.told == expected.told


def test_an_allocatable_of_zero_is_absent():
    fleet = Fleet.from_objects([mig_node()])

    assert (fleet.offers(GPU), fleet.node_offers("mig", GPU), fleet.node_offers("other", GPU)) == (
        False,
        False,
        None,
    )


@pytest.mark.parametrize(
    ("strategies", "expected"),
    [
        (["none"], "none"),
        (["none", "single"], "single"),
        (["single", "mixed"], None),
        (["single", ""], None),
        ([], None),
    ],
)
def test_the_mig_strategy_is_known_only_when_every_gpu_node_agrees(strategies, expected):
    nodes = [gpu_node(f"n{at}", labels=discovered(strategy=each)) for at, each in enumerate(strategies)]

    assert Fleet.from_objects([node("cpu"), *nodes]).mig_strategy == expected


def test_a_device_class_shows_its_vendor_by_its_driver():
    def device_class(name, driver):
        spec = {"selectors": [{"cel": {"expression": f"device.driver == '{driver}'"}}]}
        return {
            "kind": "DeviceClass",
            "metadata": {"name": name},
            "spec": {**spec, "extendedResourceName": f"a.io/{name}"},
        }

    fleet = Fleet.from_objects([device_class("big", "gpu.nvidia.com"), device_class("nic", "dra.net")])

    assert [fleet.device_classes[name] for name in ("big", "nic")] == ["nvidia", None]
    assert fleet.dra_vendors == {"a.io/big": "nvidia"}
