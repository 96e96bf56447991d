import pytest

from tests.support.custom_kinds import argo_rollout, custom, template
from tests.support.fleets import GPU, deployment, gpu_node, node_pool, pod_asking, quota, said, with_spec
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import review
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.policy.settings import Policy


def rolling(replicas, **update):
    return with_spec(deployment(replicas), strategy={"rollingUpdate": update})


def daemon_set(**update):
    return custom("apps/v1", "DaemonSet", template=template(), updateStrategy={"rollingUpdate": update})


def test_the_whole_message():
    assert said("rollout-fit", deployment(1), [gpu_node(count=1)]) == (
        "an update would never finish: the old Pods stay until a new one runs, and they hold their nodes' "
        "nvidia.com/gpu; set strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"
    )


@pytest.mark.parametrize(
    ("manifest", "gpus", "warned"),
    [
        (deployment(3), 3, True),
        (deployment(3), 4, False),
        (deployment(4), 4, False),
        (deployment(3), 2, False),
        (deployment(0), 1, False),
        (rolling(4, maxUnavailable=0), 4, True),
        (rolling(4, maxUnavailable="10%"), 4, True),
        (rolling(2, maxSurge=0), 2, False),
        (rolling(2, maxUnavailable="half"), 2, False),
        (with_spec(deployment(1), strategy={"type": "Recreate"}), 1, False),
        (with_spec(deployment(1), strategy="Recreate"), 2, False),
        ({**deployment(1), "kind": "StatefulSet"}, 1, False),
        (deployment(1, ownerReferences=[{"kind": "Revision", "controller": True}]), 1, False),
        (daemon_set(maxSurge=1, maxUnavailable=0), 1, True),
        (daemon_set(maxSurge=1, maxUnavailable=0), 2, False),
        (daemon_set(), 1, False),
        (argo_rollout(2, canary={}), 2, True),
        (argo_rollout(2, canary={"maxUnavailable": 1}), 2, False),
        (argo_rollout(2, blueGreen={}), 3, True),
        (argo_rollout(2, blueGreen={}), 4, False),
        (argo_rollout(2, canary={"trafficRouting": {"nginx": {}}, "maxUnavailable": 1}), 3, True),
    ],
)
def test_it_warns_when_no_old_pod_may_go_and_no_new_one_fits(manifest, gpus, warned):
    assert bool(said("rollout-fit", manifest, [gpu_node(count=gpus)])) == warned


def test_an_autoscaler_makes_room_unless_a_quota_or_its_own_limit_is_in_the_way():
    added = gpu_node(count=1, labels={"karpenter.sh/nodepool": "gpus"})

    assert said("rollout-fit", deployment(1), [added]) == ""
    assert said("rollout-fit", deployment(1), [added, node_pool(limit=2)]) == ""
    assert "that NodePool gpus allows" in said("rollout-fit", deployment(1), [added, node_pool(limit=1)])
    assert "that ResourceQuota gpus allows" in said("rollout-fit", deployment(1), [added, quota(1)])


@pytest.mark.parametrize(
    ("old_gpus", "cluster", "warned"),
    [
        (2, [gpu_node()], True),
        (2, [gpu_node(count=3)], False),
        (2, [gpu_node(count=8), quota(2)], True),
        (4, [gpu_node("a"), gpu_node("b")], False),  # the old Pod never ran
    ],
)
def test_an_update_to_a_smaller_pod_must_fit_beside_the_old_one(old_gpus, cluster, warned):
    objects = {"object": deployment(1), "oldObject": deployment(1, pod_asking({GPU: old_gpus}))}
    request = Request({"uid": "1", "operation": "UPDATE", "namespace": "team", **objects})

    verdict = review(request, Policy(), Facts(Fleet.from_objects(cluster, complete=True)))

    assert any("[rollout-fit]" in line for line in verdict.told) == warned
