import pytest

from tests.support.builders import gpu_pod, workload
from tests.support.custom_kinds import ray_cron_job, volcano_cron_job
from webhook.tools.explain import missing_pods
from webhook.tools.explain.owner_graph import OwnerGraph


def stored(raw, uid, owner=None, **status):
    metadata = {"name": uid, "uid": uid, "namespace": "team", "creationTimestamp": "2030-01-01T12:00:00Z"}
    references = {"ownerReferences": [{"uid": owner, "controller": True}]} if owner else {}
    return raw | {"metadata": metadata | references, "status": status}


def job(**spec):
    return workload(gpu_pod(), "Job", **{"parallelism": 2, **spec})


RAY_JOB = {"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": {"head": {"template": gpu_pod()}}}


@pytest.mark.parametrize(
    ("raw", "status", "running", "lacks"),
    [
        (job(completions=5), {"succeeded": 1}, 1, True),
        (job(completions=5), {"succeeded": 4}, 1, False),
        (job(), {}, 1, True),
        (job(), {"succeeded": 1}, 1, False),
        (job(suspend=True), {}, 0, False),
        (workload(gpu_pod(), "CronJob"), {}, 0, False),
        (workload(gpu_pod(), "StatefulSet", replicas=0), {}, 0, False),
        (workload(gpu_pod(), "DaemonSet"), {"desiredNumberScheduled": 3}, 2, True),
        (ray_cron_job(1), {}, 0, False),
        (volcano_cron_job({"replicas": 1}), {}, 0, False),
        (RAY_JOB, {}, 0, True),
        (RAY_JOB, {}, 1, False),
        (RAY_JOB, {"jobDeploymentStatus": "Complete"}, 0, False),
        (RAY_JOB, {"conditions": [{"type": "Ready", "status": "True"}]}, 0, False),
        (RAY_JOB, {"conditions": 7, "state": [], "phase": {}}, 0, True),
    ],
)
def test_whether_a_controller_should_have_more_pods(raw, status, running, lacks):
    controller = stored(raw, "owner", **status)
    pods = [stored(gpu_pod(), f"p{number}", "owner", phase="Running") for number in range(running)]

    assert missing_pods.lacks_pods(controller, OwnerGraph([controller, *pods])) == lacks


@pytest.mark.parametrize(
    ("seen", "counts"), [("11:59:59Z", False), ("12:00:00.5Z", True), ("12:30:00Z", True)]
)
def test_a_refusal_from_before_the_newest_pod_is_history(seen, counts):
    event = {"metadata": {}, "reason": "FailedCreate", "message": "no", "lastTimestamp": f"2030-01-01T{seen}"}

    assert bool(missing_pods.refusal(stored(job(), "owner"), [event], [stored(gpu_pod(), "p")])) == counts


@pytest.mark.parametrize(
    ("message", "reason", "words"),
    [
        (
            'failed calling webhook "gpu-pods.enforce.gpu-warden.io": refused',
            "WebhookDown",
            "does not answer",
        ),
        (
            'admission webhook "a.example.com" denied the request: [x] y; z',
            "NotCreated",
            "API server refuses",
        ),
        ('pod rejected: RuntimeClass "nvidia" not found', "NotCreated", '"nvidia", which does not exist'),
        ('"a.gpu-warden.io" denied the request: 2 things to change:\n[a] b; c\n[d] e; f', "Denied", "[a] b"),
    ],
)
def test_a_refusal_gets_its_own_cause(message, reason, words):
    answer = missing_pods.not_created(message)

    assert (answer.reason, words in answer.cause, "\n" in answer.fix) == (reason, True, False)


def test_owners_that_own_each_other_are_walked_once():
    one, other = stored(job(), "one", "other"), stored(job(), "other", "one")

    assert list(OwnerGraph([one, other]).members(one)) == [one, other]
