"""Queues, unhealthy cards, autoscalers, HAMi's whole cards and DRA."""

import pytest

from tests.support.fleets import (
    GPU,
    affinity,
    claim_template,
    claiming_pod,
    deployment,
    device_class,
    gpu_node,
    hami_node,
    judged,
    node,
    node_pool,
    pod_asking,
    resource_slice,
    said,
    with_unhealthy,
)
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import SeverityOverride

RAISED = tuple(SeverityOverride(rule, "deny") for rule in ("gpu-fit", "replica-fit"))
COUNT, NAME = "karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-gpu-name"


def queued_job(template, **spec):
    metadata = {"name": "job", "labels": {"kueue.x-k8s.io/queue-name": "team"}}
    spec = {"suspend": True, "template": {"spec": template["spec"]}, **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def test_a_queued_job_is_judged_on_its_size_alone():
    nodes = [gpu_node(count=8, taints=["team=ml:NoSchedule"])]

    assert said("gpu-fit", queued_job(pod_asking({GPU: 8}, nodeSelector={"flavor": "spot"})), nodes) == ""
    assert said("gpu-fit", queued_job(pod_asking({GPU: 16})), nodes) == (
        "no node can run this Pod: it asks for nvidia.com/gpu: 16 and the most on any GPU node is 8; "
        'set nvidia.com/gpu to 8 in container "app"'
    )
    assert judged(queued_job(pod_asking({GPU: 16})), nodes, severities=RAISED)[0].allowed


def test_a_queued_job_may_run_in_another_cluster_or_on_nodes_made_for_it():
    large = pod_asking({GPU: 16})

    assert said("gpu-fit", queued_job(large, managedBy="kueue.x-k8s.io/multikueue"), [gpu_node()]) == ""
    assert said("gpu-fit", queued_job(large), [node("manager")]) == ""
    assert said("gpu-fit", queued_job(large), [gpu_node()], autoscaler=True) == ""


@pytest.mark.parametrize("lost", [1, 8])
def test_unhealthy_cards_are_named_and_the_request_stands(lost):
    assert said("gpu-fit", pod_asking({GPU: 8}), [with_unhealthy(gpu_node(count=8), lost)]) == (
        f"no node can run this Pod while its cards are unhealthy: {lost} of 8 nvidia.com/gpu on node gpu; "
        "ask your administrator to repair them, starting with the device plugin's log"
    )


def test_unhealthy_cards_are_named_where_they_cost_a_replica_and_not_where_they_do_no_harm():
    nodes = [with_unhealthy(gpu_node(count=4), 1)]

    assert said("replica-fit", deployment(4), nodes).endswith("unhealthy: 1 of 4 nvidia.com/gpu on node gpu.")
    assert judged(pod_asking({GPU: 3}), nodes)[0].told == []


def test_a_pod_too_large_even_for_a_healthy_node_is_told_the_healthy_size():
    message = said("gpu-fit", pod_asking({GPU: 16}), [with_unhealthy(gpu_node(count=8), 1)])

    assert "set nvidia.com/gpu to 8" in message
    assert "unhealthy: 1 of 8" in message


def test_with_an_autoscaler_the_advice_does_not_begin_with_fewer():
    for rule, manifest in (("gpu-fit", pod_asking({GPU: 4})), ("replica-fit", deployment(4))):
        assert "; check that the autoscaler " in said(rule, manifest, [gpu_node()], autoscaler=True)


@pytest.mark.parametrize(
    ("pool", "manifest"),
    [
        (node_pool(f"{COUNT} In 1,4"), pod_asking({GPU: 4})),
        (node_pool(f"{COUNT} Gte 4"), pod_asking({GPU: 8})),
        (node_pool(limit=8), pod_asking({GPU: 8})),
        (node_pool(taints=[f"{GPU}:NoSchedule"]), pod_asking()),
        (
            node_pool(f"{NAME} In a10g,t4"),
            pod_asking(nodeSelector={NAME: "t4", "kubernetes.io/arch": "amd64"}),
        ),
        (
            node_pool(f"{COUNT} Lt 9", labels={"team": "ml"}),
            pod_asking(affinity=affinity(["team In web"], [f"{COUNT} Gt 4"])),
        ),
    ],
)
def test_a_pod_that_a_node_pool_can_serve_hears_nothing(pool, manifest):
    assert said("gpu-fit", manifest, [node("cpu"), pool]) == ""


@pytest.mark.parametrize(
    ("pool", "manifest", "ending"),
    [
        (
            node_pool(f"{COUNT} In 1,4"),
            pod_asking({GPU: 8}),
            "adds nodes with at most 4 GPUs; allow nodes with 8 GPUs in that NodePool, or ask for 4",
        ),
        (node_pool("karpenter.azure.com/sku-gpu-count Lte 2"), pod_asking({GPU: 4}), "or ask for 2"),
        (
            node_pool(limit=4),
            pod_asking({GPU: 8}),
            "is limited to nvidia.com/gpu: 4; raise that limit to 8 or more",
        ),
        (
            node_pool(f"{NAME} In t4"),
            pod_asking(nodeSelector={NAME: "h100"}),
            f'requires "{NAME} In t4"; allow "{NAME} In h100" in that NodePool, or select what it allows',
        ),
        (node_pool(limit=4), pod_asking(nodeSelector={"tem": "ml"}), "or do not select it"),
        (
            node_pool(limit=4, taints=["team:NoSchedule"]),
            pod_asking(),
            "{key: team, operator: Exists, effect: NoSchedule}",
        ),
        (
            node_pool("kubernetes.io/arch In amd64"),
            pod_asking(),
            "An autoscaler may yet add a node that fits.",
        ),
    ],
)
def test_a_node_pools_own_words_say_why_it_cannot(pool, manifest, ending):
    assert said("gpu-fit", manifest, [node("cpu"), pool]).endswith(ending)


def test_a_node_pools_limit_bounds_the_replicas_and_covers_its_own_nodes():
    cluster = [
        gpu_node("fixed", 1),
        gpu_node("added", 2, {"karpenter.sh/nodepool": "gpus"}),
        node_pool(limit=4),
    ]

    assert said("replica-fit", deployment(5), cluster) == ""
    assert said("replica-fit", deployment(6), cluster) == (
        "only 5 of 6 replicas will run: NodePool gpus reaches its limit on nvidia.com/gpu; "
        "raise that limit, or set replicas: 5"
    )
    assert judged(deployment(6), cluster, severities=RAISED)[0].allowed


def test_hami_without_gpumem_is_said_to_take_whole_cards():
    hint = "Without nvidia.com/gpumem, HAMi gives a container the whole card: set it to share one."
    halves = deployment(3, pod_asking({GPU: 1, f"{GPU}mem": 8000}))

    assert said("gpu-fit", pod_asking({GPU: 2}), [hami_node()]).endswith(hint)
    assert said("replica-fit", deployment(2), [hami_node()]).endswith(hint)
    assert said("replica-fit", halves, [hami_node()]).endswith("maxUnavailable: 1}}.")


def wants(count, name="gpu.nvidia.com", **fields):
    return {"deviceClassName": name, "count": count, **fields}


def claim_facts(requests, cluster, complete=True):
    objects = {("ResourceClaimTemplate", "team", "gpus"): claim_template(*requests)}
    return Facts(Fleet.from_objects([node("a"), *cluster], complete=complete), objects)


DRA = [device_class(), resource_slice("a", 2), resource_slice("b", 1), resource_slice("a", 7, "mig")]


@pytest.mark.parametrize(
    ("requests", "cluster", "expected"),
    [
        (
            [wants(1)],
            [],
            "it claims the DeviceClass gpu.nvidia.com, which does not exist; install its DRA driver",
        ),
        ([wants(1, "gpu.nvidia.con")], DRA, "install its DRA driver, or name one of gpu.nvidia.com"),
        ([wants(3)], DRA, "it claims 3 devices of class gpu.nvidia.com, and the most on any node is 2"),
        ([wants(2), wants(1)], DRA, "it claims 3 devices"),
        ([[wants(4), wants(3)]], DRA, "it claims 3 devices"),
        ([wants(2)], [device_class(), resource_slice("a", 2), resource_slice("a", 1, generation=2)], "is 1"),
        ([wants(1)], [device_class()], "no ResourceSlice holds one; check that its DRA driver runs"),
    ],
)
def test_a_claim_that_no_node_can_meet(requests, cluster, expected):
    facts = claim_facts(requests, cluster)

    assert expected in said("gpu-fit", claiming_pod(), facts)
    assert judged(claiming_pod(), facts, severities=RAISED)[0].allowed


@pytest.mark.parametrize(
    "facts",
    [
        claim_facts([wants(2)], DRA),
        claim_facts([[wants(4), wants(2)]], DRA),
        claim_facts([wants(2), wants(2, adminAccess=True)], DRA),
        claim_facts([wants("many")], DRA),
        claim_facts([wants(9)], [*DRA, node_pool()]),
        claim_facts([wants(9)], [device_class()], complete=False),
        claim_facts([wants(9)], [device_class(), resource_slice("", 1)]),
    ],
)
def test_a_claim_that_fits_or_cannot_be_judged_hears_nothing(facts):
    assert said("gpu-fit", claiming_pod(), facts) == ""


def test_classes_that_may_not_be_read_are_not_taken_for_missing():
    facts = claim_facts([wants(1)], [])
    facts.fleet.unreadable = frozenset({"DeviceClass"})

    assert said("gpu-fit", claiming_pod(), facts) == ""
