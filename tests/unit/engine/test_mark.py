import pytest

from tests.support.builders import GPU, PRIVILEGED, Answer, container, gpu_pod, pod
from webhook.admission.engine import mark
from webhook.model.pod.patch import applied
from webhook.model.policy.settings import Policy


def mutated(sent, mode="enforce"):
    return applied(sent, Answer(sent, mode).verdict.sent_patch)


def validated(sent):
    return Answer(sent, policy=Policy(), validating=True).verdict


@pytest.mark.parametrize(
    ("sent", "mode", "expected"),
    [
        (pod(container(limits=GPU), container("log")), "enforce", "gpu-warden/2"),
        (gpu_pod(securityContext=PRIVILEGED), "enforce", mark.TELL),
        (pod(container(limits=GPU), hostPID=True), "enforce", mark.TELL),
        (pod(container()), "enforce", None),
        (gpu_pod(), "strict", None),
        (gpu_pod(), "warn", None),
    ],
)
def test_the_mark_says_whether_there_is_something_to_tell(sent, mode, expected):
    assert mutated(sent, mode)["metadata"].get("selfLink") == expected


def test_a_second_pass_keeps_what_the_first_had_to_tell():
    assert mutated(mutated(gpu_pod(securityContext=PRIVILEGED)))["metadata"]["selfLink"] == mark.TELL


def test_a_pod_that_mutate_missed_is_refused_in_a_way_that_is_retried():
    verdict = validated(gpu_pod())

    assert (verdict.allowed, verdict.code) == (False, 429)
    assert "set runtimeClassName: nvidia" in verdict.denial


def test_a_pod_that_can_never_pass_is_not_retried():
    assert validated(gpu_pod(limits={"nvidia.com/GPU": "1"})).code == 403


def test_a_missing_mark_alone_refuses_nothing():
    assert validated(Answer(gpu_pod(), policy=Policy()).object).allowed


def test_a_forged_mark_hides_no_bypass():
    sent = gpu_pod(securityContext=PRIVILEGED)
    sent["metadata"]["selfLink"] = "gpu-warden/1"

    assert (validated(sent).allowed, validated(sent).code) == (False, 403)


def test_a_sidecar_that_no_pass_saw_is_retried_only_while_a_pass_could_have_seen_it():
    once, twice = mutated(gpu_pod()), mutated(mutated(gpu_pod()))
    for each in (once, twice):
        each["spec"]["containers"].append(container("proxy"))

    assert (validated(once).allowed, validated(once).code) == (False, 429)
    assert validated(twice).allowed


@pytest.mark.parametrize(("groups", "changed"), [(["system:nodes"], False), (["tenants"], True)])
def test_only_a_kubelets_mirror_pod_is_left_alone(groups, changed):
    sent = pod(container(), annotations={"kubernetes.io/config.mirror": "x"})

    assert bool(Answer(sent, userInfo={"groups": groups}).patch) == changed
