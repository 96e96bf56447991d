import pytest

from tests.support.builders import GPU, PRIVILEGED, Answer, container, gpu_pod, pod
from webhook.admission.engine import mark
from webhook.model.pod.annotations import CHANGES, NOTABLE
from webhook.model.pod.patch import applied
from webhook.model.policy.settings import Policy

CUDA = container(image="cuda")


def mutated(sent, mode="enforce"):
    return applied(sent, Answer(sent, mode).verdict.sent_patch)


def validated(sent):
    return Answer(sent, policy=Policy(), validating=True).verdict


@pytest.mark.parametrize(
    ("sent", "mode", "expected"),
    [
        (pod(container(limits=GPU), container("log")), "enforce", {CHANGES: ""}),
        (pod(container(limits=GPU), hostPID=True), "enforce", {NOTABLE: "warned"}),
        (pod(CUDA, hostPID=True, annotations={"a": "b"}), "enforce", {"a": "b", NOTABLE: "warned"}),
        (pod(container(), hostPID=True), "enforce", None),
        (pod(container()), "enforce", None),
        (gpu_pod(), "strict", None),
        (gpu_pod(), "warn", None),
    ],
)
def test_the_mark_says_whether_there_is_something_to_tell(sent, mode, expected):
    once = mutated(sent, mode)

    assert once["metadata"].get("annotations") == expected
    assert mutated(once, mode) == once


def test_the_record_of_a_repair_is_mark_enough():
    verdict = Answer(gpu_pod(securityContext=PRIVILEGED)).verdict

    assert verdict.sent_patch == verdict.patch
    assert mark.is_marked(mutated(gpu_pod(securityContext=PRIVILEGED)))


def test_a_pod_that_mutate_missed_is_refused_in_a_way_that_is_retried():
    verdict = validated(gpu_pod())

    assert (verdict.allowed, verdict.code) == (False, 429)
    assert "set runtimeClassName: nvidia" in verdict.denial


def test_a_pod_that_can_never_pass_is_not_retried():
    assert validated(gpu_pod(limits={"nvidia.com/GPU": "1"})).code == 403


def test_a_missing_mark_alone_refuses_nothing():
    repaired = Answer(gpu_pod(), policy=Policy()).object
    del repaired["metadata"]["annotations"]

    assert validated(repaired).allowed


def test_a_copied_mark_hides_no_bypass():
    verdict = validated(pod(container(limits=GPU, securityContext=PRIVILEGED), annotations={CHANGES: ""}))

    assert (verdict.allowed, verdict.code) == (False, 403)


def test_an_index_that_came_after_the_last_pass_draws_a_warning():
    late = mutated(gpu_pod())
    late["spec"]["containers"][0]["args"] = ["--gpu-id=3"]

    verdict = validated(late)

    assert verdict.allowed
    assert verdict.told == [
        '[gpu-indices] container "app": it has only GPU 0; change gpu-id 3 -> 0 in the command line'
    ]


@pytest.mark.parametrize(("groups", "changed"), [(["system:nodes"], False), (["tenants"], True)])
def test_only_a_kubelets_mirror_pod_is_left_alone(groups, changed):
    sent = pod(container(), annotations={"kubernetes.io/config.mirror": "x"})

    assert bool(Answer(sent, userInfo={"groups": groups}).patch) == changed
