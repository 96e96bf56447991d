"""Who hears of privileged, capabilities, hostPID and a hostPath, and what they are told to do."""

import re

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, Answer, container, env_of, pod, workload

RULES = {"privileged", "capabilities", "host-pid", "host-path"}


def opening_the_node(path="/", *, others=(), annotations=None, spec=None, **fields):
    security = {**PRIVILEGED, "capabilities": {"add": ["SYS_ADMIN"]}}
    app = container(securityContext=security, volumeMounts=[{"name": "v", "mountPath": "/mnt"}], **fields)
    volumes = [{"name": "v", "hostPath": {"path": path}}, *(spec or {}).get("volumes", ())]
    return pod(app, *others, annotations=annotations, hostPID=True, **{**(spec or {}), "volumes": volumes})


def told(answer):
    return {rule for rule, _ in answer.told} & RULES


@pytest.mark.parametrize("path", ["/", "/dev", "/run/containerd/containerd.sock"])
def test_a_pod_that_has_nothing_to_do_with_gpus_hears_nothing(path):
    sent = opening_the_node(path, image="example.com/csi-driver:1")

    enforced = Answer(sent)

    assert (enforced.told, Answer(sent, "warn").told, Answer(enforced.object).told) == ([], [], [])
    assert env_of(enforced.object) == {NVD: "void"}
    assert {each.rule for each in enforced.verdict.untold} == RULES
    assert set(Answer(sent, "strict").told) == {(rule, "deny") for rule in RULES}


@pytest.mark.parametrize(
    "sent",
    [
        opening_the_node(others=[container("main", GPU)]),
        opening_the_node(command=["nvidia-smi"]),
        opening_the_node(image="nvcr.io/nvidia/pytorch:25.01-py3"),
        opening_the_node(image="example.com/app:cuda12"),
        opening_the_node(env={NVD: "all"}),
        opening_the_node(env={"HIP_VISIBLE_DEVICES": "0"}),
        opening_the_node(limits={"nvidia.com/vgpu": "1"}),
        opening_the_node(annotations={"cdi.k8s.io/a": "nvidia.com/gpu=0"}),
        opening_the_node(spec={"runtimeClassName": "nvidia"}),
        opening_the_node("/dev/dri/renderD128"),
        opening_the_node("/run/nvidia"),
    ],
)
def test_any_sign_of_a_gpu_brings_the_warnings(sent):
    assert told(Answer(sent)) == RULES


@pytest.mark.parametrize("severity", ["warn", "deny"])
@pytest.mark.parametrize("rule", sorted(RULES))
def test_a_severity_that_the_policy_names_still_applies(policy_from, rule, severity):
    policy = policy_from(f"severities: [{{rule: {rule}, severity: {severity}, namespaces: [team]}}]")

    assert Answer(opening_the_node(), policy=policy).told == [(rule, severity)]
    assert Answer(opening_the_node(), policy=policy, namespace="other").told == []


SOCKETS = {"volumes": [{"name": "sockets", "hostPath": {"path": "/var/lib/kubelet/device-plugins/"}}]}


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize(
    "sent",
    [
        opening_the_node("/var/run/cdi", spec=SOCKETS),
        opening_the_node(name="nvidia-driver-installer"),
        opening_the_node(image="registry.example:5000/team/gpu-exporter:2"),
        opening_the_node(image="nvcr.io/nvidia/k8s-device-plugin:v0.17.0"),
    ],
)
def test_tooling_is_pointed_to_an_exemption_that_ends_the_matter(policy_from, sent, mode):
    sent = workload(sent, "DaemonSet")

    answer = Answer(sent, mode)

    assert told(answer) == RULES
    (entry,) = {re.search(r'add "(\{.*\})" to exemptions', each)[1] for each in answer.messages}
    assert not any("remove" in each for each in answer.messages)
    assert Answer(sent, mode, policy=policy_from(f"exemptions: [{entry}]")).told == []


def test_an_app_named_driver_is_no_tooling():
    answer = Answer(opening_the_node(name="spark-driver", image="example.com/spark-cuda:3"))

    assert told(answer) == RULES
    assert not any("exemptions" in each for each in answer.messages)
