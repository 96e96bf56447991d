import pytest

from tests.support.fleets import GPU, discovered, gpu_node, hami_node, node, pod_asking, with_unhealthy
from webhook.analysis.fit.whole_node import holds_whole_node
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.pod.model import Pod
from webhook.model.policy.settings import Policy

AMD = "amd.com/gpu"
POOL = {"metadata": {"name": "big", "labels": discovered(count=4)}, "status": {"allocatable": {GPU: "4"}}}


@pytest.mark.parametrize(
    ("limit", "nodes", "policy", "expected"),
    [
        (4, [gpu_node("a", 4), gpu_node("small", 2)], {}, True),
        (4, [gpu_node("a", 4), gpu_node("b", 8)], {}, False),
        (4, [gpu_node("a", 4), gpu_node("b", 8, unschedulable=True)], {}, False),
        (4, [gpu_node("a", 4), with_unhealthy(gpu_node("b", 8), 8)], {}, False),
        (4, [gpu_node("a", 4), gpu_node("b", 8, taints=["team=ml:NoSchedule"])], {}, True),
        (7, [with_unhealthy(gpu_node("a", 8), 1)], {}, False),
        (4, [gpu_node("small", 2)], {}, False),
        (4, [node("no-label", {GPU: 4})], {}, True),
        (4, [node("shared", {GPU: 4}, discovered(count=1, replicas=4))], {}, True),
        (4, [node("two-vendors", {GPU: 4, AMD: 1})], {}, False),
        (4, [node("renamed", {GPU: 4, "nvidia.com/a100": 1})], {}, False),
        (4, [node("shares", {GPU: 4, "nvidia.com/gpumem": 80000})], {}, False),
        ({AMD: 2}, [node("amd", {AMD: 2}), gpu_node("a", 8)], {}, True),
        ({AMD: 1, GPU: 4}, [node("two-vendors", {GPU: 4, AMD: 1})], {}, True),
        (8, [node("cpu")], {}, True),
        (7, [node("cpu")], {}, False),
        (8, [gpu_node("a", 16)], {}, False),
        ({"nvidia.com/mig-1g.6gb": 8}, [node("cpu")], {}, False),
        ({"aliyun.com/gpu-mem": 8}, [node("cpu")], {}, False),
        ({GPU: 8, "nvidia.com/gpumem": 3000}, [node("cpu")], {}, False),
        (1, [node("shared", {GPU: 4}, discovered(count=1, replicas=4))], {}, False),
        (4, [node("slices", {GPU: 4}, discovered("A30-MIG-1g.6gb", count=4, strategy="single"))], {}, False),
        (1, [node("mixed", {GPU: 1, "nvidia.com/mig-1g.6gb": 4}, discovered(strategy="mixed"))], {}, False),
        (1, [hami_node()], {}, False),
        (4, [gpu_node("a", 4)], {"autoscaler": True}, False),
        (8, [gpu_node("a", 8)], {"autoscaler": True}, True),
        (4, [node("cpu")], {"pools": (POOL,)}, True),
    ],
)
def test_it_must_hold_every_card_of_each_node_that_it_fits(limit, nodes, policy, expected):
    fleet = Fleet.from_objects(nodes, complete=True).with_policy(Policy(**policy))
    read = Pod(pod_asking(limit if isinstance(limit, dict) else {GPU: limit}), "team")

    assert holds_whole_node(read, read.containers[0], fleet, fleet.policy) == expected
