import copy

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, Answer, container, env_of, gpu_pod, pod, workload

OLD_OFFENDER = pod(
    container(limits={"nvidia.com/GPU": "1"}, env={NVD: "all"}, securityContext=PRIVILEGED),
    annotations={"cdi.k8s.io/a": "nvidia.com/gpu=0"},
    hostPID=True,
)


def changed(original, change):
    result = copy.deepcopy(original)
    change(result)
    return result


@pytest.mark.parametrize("validating", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda each: each["metadata"].update(labels={"a": "b"}, finalizers=[]),
        lambda each: each["metadata"]["annotations"].update(note="x"),
        lambda each: each["spec"].update(tolerations=[{"key": "a"}], schedulingGates=[]),
        lambda each: each["spec"]["containers"][0].update(image="example.com/app:2"),
    ],
)
def test_a_pod_that_predates_the_webhook_can_be_updated(change, validating):
    answer = Answer(changed(OLD_OFFENDER, change), "strict", old=OLD_OFFENDER, validating=validating)

    assert (answer.allowed, answer.patch, answer.told) == (True, [], [])


def test_a_new_value_for_an_old_device_annotation_is_judged():
    sent = changed(OLD_OFFENDER, lambda each: each["metadata"]["annotations"].update({"cdi.k8s.io/a": "all"}))

    assert Answer(sent, "strict", old=OLD_OFFENDER).told == [("device-annotation", "deny")]


def test_a_debug_container_cannot_join_host_pid_in_strict():
    sent = changed(OLD_OFFENDER, lambda each: each["spec"].update(ephemeralContainers=[container("debug")]))

    answer = Answer(sent, "strict", old=OLD_OFFENDER, subResource="ephemeralcontainers")

    assert answer.told == [("host-pid", "deny")]


def test_only_the_values_that_were_replaced_are_put_back():
    stored = Answer(gpu_pod(env={"CUDA_VISIBLE_DEVICES": "3", "RATE": "1"})).object

    def applying(**env):
        sent = changed(stored, lambda each: each["spec"].update(gpu_pod(env=env)["spec"]))
        return env_of(Answer(sent, old=stored).object)

    assert applying(CUDA_VISIBLE_DEVICES="3", RATE="1") == {"CUDA_VISIBLE_DEVICES": "0", "RATE": "1"}
    assert applying(CUDA_VISIBLE_DEVICES="3", RATE="2")["RATE"] == "2"
    assert "RATE" not in applying(CUDA_VISIBLE_DEVICES="3")


TYPO = workload(gpu_pod(limits={"nvidia.com/mig-1g.5g": "1"}), replicas=2)


@pytest.mark.parametrize("replicas", [0, 5])
def test_a_faulty_workload_can_be_scaled(replicas):
    answer = Answer(changed(TYPO, lambda each: each["spec"].update(replicas=replicas)), old=TYPO)

    assert (answer.allowed, answer.told) == (True, [])


def test_a_workloads_old_fault_warns_and_a_new_one_denies():
    def adding(limits):
        containers = lambda each: each["spec"]["template"]["spec"]["containers"]  # noqa: E731
        return Answer(changed(TYPO, lambda each: containers(each).append(container("new", limits))), old=TYPO)

    assert adding(GPU).told == [("mig-profile", "warn")]
    assert set(adding({"gpu": "1"}).told) == {("mig-profile", "warn"), ("gpu-name", "deny")}


def test_a_deployments_replica_set_is_not_checked_again():
    owned = TYPO | {
        "kind": "ReplicaSet",
        "metadata": {"ownerReferences": [{"kind": "Deployment", "controller": True}]},
    }

    assert Answer(owned).told == []


def test_a_status_update_is_judged_on_its_annotations_alone():
    stored = gpu_pod()
    annotated = changed(stored, lambda each: each["metadata"].update(annotations={"cdi.k8s.io/a": "all"}))
    respecified = changed(stored, lambda each: each["spec"].update(hostPID=True))

    def told(sent):
        return Answer(sent, "strict", old=stored, subResource="status", validating=True).told

    assert told(annotated) == [("device-annotation", "deny")]
    assert told(respecified) == []


def test_a_pod_too_large_to_review_gains_no_route_by_an_update():
    stored = pod(*[container()] * 1001)
    sent = changed(stored, lambda each: each["metadata"].update(annotations={"cdi.k8s.io/a": "all"}))

    assert Answer(sent, "strict", old=stored, validating=True).told == [("too-large", "deny")]
