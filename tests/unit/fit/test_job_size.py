"""The Pods of a custom kind that must run at once."""

import pytest

from tests.support.custom_kinds import (
    custom,
    disaggregated_set,
    inference_service,
    job_set,
    leader_worker_set,
    needing,
    pytorch_job,
    ray_cluster,
    ray_cron_job,
    replicated_job,
    template,
    train_job,
    training_runtime,
    volcano_cron_job,
    volcano_job,
)
from tests.support.fleets import gpu_node, judged, quota, said
from webhook.model.policy.settings import SeverityOverride

FOUR = [gpu_node("a"), gpu_node("b")]


def kind(manifest):
    return manifest["kind"]


def after(status):
    return {"dependsOn": [{"name": "a", "status": status}]}


@pytest.mark.parametrize(("fitting", "too_large"), list(zip(needing(4), needing(5), strict=True)), ids=kind)
def test_each_kind_is_warned_from_the_first_gpu_too_many(fitting, too_large):
    for rule, cluster in (("replica-fit", FOUR), ("gpu-quota", [gpu_node(count=8), quota(4)])):
        assert said(rule, fitting, cluster) == ""
        assert "5" in said(rule, too_large, cluster)


def test_the_whole_message():
    assert said("replica-fit", pytorch_job(1, gpus=4), [gpu_node(count=4)]) == (
        "its Pods need 8 nvidia.com/gpu at once, and even when empty the nodes that suit them hold 4; "
        "run fewer Pods, ask for less in each, or add GPU nodes"
    )


def test_gpus_left_over_on_a_node_do_not_count():
    nodes = [gpu_node(name, 3) for name in "ab"]

    assert "need 3 sets of 2 nvidia.com/gpu on one node" in said("replica-fit", pytorch_job(2, gpus=2), nodes)
    assert said("replica-fit", pytorch_job(2, gpus=2, master_gpus=1), nodes) == ""


@pytest.mark.parametrize(
    ("manifest", "warned"),
    [
        (pytorch_job(9, elasticPolicy={"minReplicas": 3, "maxReplicas": 9}), False),
        (pytorch_job(9, elasticPolicy={"minReplicas": 4}), True),
        (pytorch_job(9, elasticPolicy={"rdzvBackend": "c10d"}), True),
        (pytorch_job(9, runPolicy={"schedulingPolicy": {"minAvailable": 4}}), False),
        (pytorch_job(9, runPolicy={"suspend": True}), False),
        (pytorch_job(9, runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"}), False),
        (pytorch_job(9, enableDynamicWorker=True), False),
        (pytorch_job(4, master_gpus=0), False),
        (custom("ray.io/v1", "RayCluster", **ray_cluster(True, replicas=9, minReplicas=0)), False),
        (custom("ray.io/v1", "RayCluster", **ray_cluster(replicas=9, maxReplicas=4)), False),
        (custom("ray.io/v1", "RayCluster", **ray_cluster(replicas=9, suspend=True)), False),
        (job_set(replicated_job("a", 4), replicated_job("b", 4, **after("Complete"))), False),
        (job_set(replicated_job("a", 4), replicated_job("b", 4, **after("Ready"))), True),
        (leader_worker_set(4), False),
        (leader_worker_set(5, leaderTemplate=template(0)), False),
        (leader_worker_set(2, replicas=3), True),
        (volcano_job({"replicas": 9}, minAvailable=4), False),
        (volcano_job({"replicas": 9}, minAvailable=5), True),
        (volcano_job({"replicas": 9, "minAvailable": 2}, {"replicas": 2}), False),
        (volcano_cron_job({"replicas": 9, "minAvailable": 4}), False),
        (ray_cron_job(9, suspend=True), False),
        (ray_cron_job(9, managedBy="kueue.x-k8s.io/multikueue"), False),
        (disaggregated_set(1, 1, slices=2), False),
        (disaggregated_set(1, 1, slices=3), True),
        (disaggregated_set(4, 9, scaling="External"), False),
        (training_runtime(template(), nodes=9), False),
        (inference_service(minReplicas=0, maxReplicas=9), False),
        (custom("example.com/v1", "Unknown", replicas=9, template=template()), False),
    ],
)
def test_only_the_pods_that_must_run_together_count(manifest, warned):
    assert bool(said("replica-fit", manifest, FOUR)) == warned


@pytest.mark.parametrize("count", ["{{ workers }}", -3, [], {"a": 1}, 2.5, True])
def test_a_count_that_cannot_be_read_costs_only_the_advice(count):
    for manifest in (
        pytorch_job(count),
        leader_worker_set(count),
        train_job(count),
        volcano_job({"replicas": count}),
    ):
        verdict, _ = judged(manifest, [*FOUR, quota(4)])

        assert verdict.allowed
        assert verdict.told == []


@pytest.mark.parametrize(
    "asking", [lambda gpus: train_job(1, gpus), lambda gpus: training_runtime(template(gpus))]
)
def test_a_train_job_and_its_runtime_may_supply_each_others_tolerations(asking):
    tainted = [gpu_node(taints=["team=ml:NoSchedule"])]

    assert said("gpu-fit", asking(1), tainted) == ""
    assert "the most on any GPU node is 2" in said("gpu-fit", asking(8), tainted)


def test_a_runtime_may_leave_its_gpus_to_the_train_job():
    no_gpu = template(0, runtimeClassName="nvidia")

    assert "asks for no GPU" in said(
        "gpu-wanted", custom("kubeflow.org/v1", "Notebook", template=no_gpu), FOUR
    )
    assert said("gpu-wanted", training_runtime(no_gpu), FOUR) == ""


def test_an_autoscaler_may_add_the_nodes():
    assert said("replica-fit", pytorch_job(9), FOUR, autoscaler=True) == ""


def test_a_policy_that_raises_the_fit_rules_denies_no_custom_kind():
    raised = tuple(SeverityOverride(rule, "deny") for rule in ("gpu-fit", "replica-fit"))
    notebook = custom("kubeflow.org/v1", "Notebook", template=template(8))

    for manifest in (*needing(5), notebook):
        verdict, _ = judged(manifest, FOUR, severities=raised)

        assert verdict.allowed
        assert any("-fit]" in line for line in verdict.told)
