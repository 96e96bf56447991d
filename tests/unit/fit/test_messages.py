"""A Pod that fits nowhere is told which need fails, what the cluster has, and what to change."""

import pytest

from tests.support.fleets import (
    GPU,
    NVIDIA_CLASS,
    affinity,
    container,
    discovered,
    gpu_node,
    hami_node,
    judged,
    mig_node,
    node,
    pod_asking,
    said,
)
from webhook.model.policy.settings import SeverityOverride

CONTROL = node("control", taints=["node-role.kubernetes.io/control-plane:NoSchedule"])
NO_NODE = "no node can run this Pod: "
SIDECAR = container({GPU: 1}, "side", restartPolicy="Always")
SLICED = node("sliced", {GPU: 8}, discovered(count=2, replicas=4))


@pytest.mark.parametrize(
    ("manifest", "nodes", "expected"),
    [
        (
            pod_asking({GPU: 3}),
            [gpu_node("a", 1), gpu_node("b", 2)],
            "it asks for nvidia.com/gpu: 3 and the most on any GPU node is 2; "
            'set nvidia.com/gpu to 2 in container "app"',
        ),
        (
            pod_asking(initContainers=[SIDECAR, container({GPU: 2}, "warm")]),
            [gpu_node()],
            "it asks for nvidia.com/gpu: 3 in all and the most on any GPU node is 2; "
            'set nvidia.com/gpu to 1 in init container "warm"',
        ),
        (
            pod_asking(initContainers=[container({GPU: 1}, "warm"), SIDECAR]),
            [gpu_node(count=1)],
            "it asks for nvidia.com/gpu: 2 in all and the most on any GPU node is 1; "
            'remove nvidia.com/gpu from sidecar "side"',
        ),
        (
            pod_asking({GPU: 1, "memory": "100Gi"}),
            [gpu_node(), node("big", {"memory": "1Ti"})],
            "it asks for memory: 100Gi and the most on any GPU node is 64Gi; "
            'set the memory request to 64Gi in container "app"',
        ),
        (
            pod_asking({"nvidia.com/mig-1g.10gb": 1}),
            [mig_node()],
            "it asks for nvidia.com/mig-1g.10gb, which no GPU node offers "
            "(they offer nvidia.com/mig-1g.6gb and nvidia.com/mig-2g.12gb); "
            'replace nvidia.com/mig-1g.10gb with nvidia.com/mig-2g.12gb: 1 in container "app"',
        ),
        (
            pod_asking(),
            [mig_node(labels={"nvidia.com/mig.config.state": "failed"})],
            "it asks for nvidia.com/gpu, which no GPU node offers (under the MIG strategy mixed they offer "
            "nvidia.com/mig-1g.6gb and nvidia.com/mig-2g.12gb); replace nvidia.com/gpu with "
            'nvidia.com/mig-2g.12gb: 1 in container "app". A MIG reconfiguration of node mig has failed.',
        ),
        (
            pod_asking(),
            [gpu_node(count=0)],
            "it asks for nvidia.com/gpu, which no node offers "
            "(node gpu has the label nvidia.com/gpu.present=true, yet offers no GPU); "
            "ask your administrator to run gpu-warden doctor, which says why",
        ),
        (
            pod_asking(affinity=affinity([f"{GPU}.memory Gt 20000"])),
            [gpu_node(), gpu_node("small", labels=discovered(memory=4096))],
            "it asks for over 20000 MiB of GPU memory and the largest GPU has 15360 MiB; "
            'change the affinity "nvidia.com/gpu.memory Gt 20000" to "nvidia.com/gpu.memory Gt 15359"',
        ),
        (
            pod_asking(affinity=affinity([f"{GPU}.memory Gt 8Gi"])),
            [gpu_node()],
            'its affinity requires "nvidia.com/gpu.memory Gt 8Gi", but Gt takes a plain whole number; '
            'change the affinity "nvidia.com/gpu.memory Gt 8Gi" to "nvidia.com/gpu.memory Gt 15359"',
        ),
        (
            pod_asking(nodeSelector={f"{GPU}.product": "T4"}),
            [gpu_node("a", labels=discovered("NVIDIA-L4")), gpu_node("b")],
            'it selects nvidia.com/gpu.product: "T4" and GPU nodes have "NVIDIA-L4" and "Tesla-T4"; '
            'set nodeSelector nvidia.com/gpu.product: "Tesla-T4"',
        ),
        (
            pod_asking({GPU: 4}),
            [gpu_node(), gpu_node("large", 8, taints=["sku=gpu:NoSchedule"])],
            "it does not tolerate the taint sku=gpu:NoSchedule of node large; "
            "add the toleration {key: sku, operator: Exists, effect: NoSchedule}",
        ),
        (pod_asking(), [gpu_node(unschedulable=True)], "node gpu is cordoned; run kubectl uncordon gpu"),
        (
            pod_asking(nodeName="gone"),
            [gpu_node()],
            "it names node gone, which does not exist; set nodeName: gpu",
        ),
        (
            pod_asking({GPU: 2, f"{GPU}mem": 3000}),
            [hami_node()],
            "it asks for 2 distinct cards and node hami has 1 card, though it advertises 10; "
            'set nvidia.com/gpu to 1 in container "app"',
        ),
        (
            pod_asking({f"{GPU}mem": "20k"}),
            [hami_node("small", memory=8000), hami_node()],
            "it asks for 20000 MiB on a card and the largest on node hami has 16000 MiB; "
            'set nvidia.com/gpumem to 16000 in container "app"',
        ),
        (
            pod_asking(metadata={"annotations": {"nvidia.com/use-gputype": "a100,h100"}}),
            [hami_node()],
            "its annotation nvidia.com/use-gputype rules out every card of node hami (NVIDIA-Tesla T4); "
            "remove the annotation nvidia.com/use-gputype",
        ),
        (
            pod_asking(),
            [hami_node(health=False)],
            "HAMi reports no healthy card on node hami; repair the GPUs of node hami",
        ),
        (
            pod_asking({f"{GPU}mem": 3000, f"{GPU}cores": 30}),
            [gpu_node()],
            "it asks for nvidia.com/gpumem and nvidia.com/gpucores and no GPU node runs HAMi; "
            "replace nvidia.com/gpumem and nvidia.com/gpucores "
            'with nvidia.com/gpu: 1 in container "app"',
        ),
    ],
)
def test_the_whole_message(manifest, nodes, expected):
    assert said("gpu-fit", manifest, [CONTROL, *nodes]) == NO_NODE + expected


def test_time_slices_are_judged_by_physical_cards_though_the_scheduler_would_place_the_pod():
    assert said("gpu-fit", pod_asking({GPU: 3}), [SLICED]) == (
        "this Pod would get fewer GPUs than it asks for: a container asks for nvidia.com/gpu: 3 "
        'and node sliced has 2 cards, though it advertises 8; set nvidia.com/gpu to 1 in container "app"'
    )


@pytest.mark.parametrize(
    ("manifest", "nodes"),
    [
        (pod_asking({GPU: 2}, initContainers=[container({GPU: 2}, "warm")]), [gpu_node()]),
        (pod_asking(initContainers=[container({GPU: 2}, "warm"), SIDECAR]), [gpu_node()]),
        (pod_asking(containers=[container({GPU: 2}, name) for name in "abc"]), [SLICED]),
        (pod_asking(), [gpu_node(taints=[f"{GPU}=present:NoSchedule", "spot:PreferNoSchedule"])]),
        (pod_asking(nodeName="gpu"), [gpu_node(taints=["sku=gpu:NoSchedule"], unschedulable=True)]),
        (pod_asking(affinity=affinity(["zone In b"], ["zone DoesNotExist"])), [gpu_node()]),
        (
            pod_asking({GPU: 2, f"{GPU}mem": 16000, f"{GPU}cores": 50, "nvidia.com/priority": 1}),
            [hami_node(cards=2)],
        ),
        (pod_asking({GPU: 3, f"{GPU}mem": 5000}), [hami_node(mode="mig")]),
    ],
)
def test_a_pod_that_fits_hears_nothing(manifest, nodes):
    assert said("gpu-fit", manifest, nodes) == ""


@pytest.mark.parametrize(
    "manifest",
    [
        pod_asking({GPU: 9}, schedulerName="volcano"),
        pod_asking({GPU: 9}, schedulingGates=[{"name": "queue"}]),
        pod_asking({GPU: "8.5"}),
        pod_asking({GPU: 9, f"{GPU}mem": "3Gi"}),
        pod_asking({GPU: 9, "nvidia.com/GPU": 1}),
        pod_asking(containers=[{**container({}), "resources": {"requests": {GPU: 9}}}]),
        pod_asking({"nvidia.com/mig-3g.6gb": 1}),
        pod_asking({"nvidia.com/mig-1g.5gb": 1}),
        pod_asking({"cpu": 900}),
    ],
)
def test_it_steps_aside_for_what_it_does_not_model_and_what_another_rule_denies(manifest):
    assert said("gpu-fit", manifest, [gpu_node()]) == ""


def test_it_steps_aside_for_a_resource_that_dra_serves():
    served = {
        "kind": "DeviceClass",
        "metadata": {"name": "gpu.nvidia.com"},
        "spec": {"extendedResourceName": GPU},
    }

    assert said("gpu-fit", pod_asking({GPU: 9}), [gpu_node(), served]) == ""


def test_the_policy_can_name_another_scheduler_to_judge_for():
    assert said(
        "gpu-fit", pod_asking({GPU: 9}, schedulerName="binpack"), [gpu_node()], schedulers=("binpack",)
    )


def test_it_is_a_warning_unless_the_policy_makes_it_a_denial():
    assert judged(pod_asking({GPU: 9}), [gpu_node()])[0].allowed
    assert not judged(pod_asking({GPU: 9}), [gpu_node()], severities=(SeverityOverride("gpu-fit", "deny"),))[
        0
    ].allowed


def test_a_declared_pool_counts_as_a_node():
    pools = ({"metadata": {"name": "big"}, "status": {"allocatable": {GPU: "8"}}},)

    assert said("gpu-fit", pod_asking({GPU: 8, "cpu": 64}), [gpu_node()], pools=pools) == ""
    assert "the most on any GPU node is 8" in said("gpu-fit", pod_asking({GPU: 9}), [gpu_node()], pools=pools)


def test_an_autoscaler_is_mentioned():
    nodes = [gpu_node(labels={"karpenter.sh/nodepool": "gpu"})]

    assert said("gpu-fit", pod_asking({GPU: 9}), nodes).endswith(
        "An autoscaler may yet add a node that fits."
    )


def test_the_overhead_of_the_injected_class_counts():
    heavy = {**NVIDIA_CLASS, "overhead": {"podFixed": {"cpu": "250m"}}}

    assert said("gpu-fit", pod_asking({GPU: 1, "cpu": 16}), [gpu_node(), heavy]).endswith(
        'set the cpu request to 15750m in container "app"'
    )
