"""Who hears of privileged, capabilities, hostPID and a hostPath, and what they are told to do."""

import re

import pytest

from tests.support.builders import (
    GPU,
    NVD,
    PRIVILEGED,
    Answer,
    cluster,
    container,
    env_of,
    node,
    pod,
    workload,
)
from tests.support.needless import tensor_fusion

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
        {**opening_the_node(), "metadata": tensor_fusion()["metadata"]},
    ],
)
def test_any_sign_of_a_gpu_brings_the_warnings(sent):
    assert told(Answer(sent)) == RULES


@pytest.mark.parametrize("mode", ["enforce", "strict"])
@pytest.mark.parametrize(
    ("path", "fields", "need"),
    [
        ("/dev/bus/usb", {}, "mounts /dev/bus/usb"),
        ("/data", {"image": "docker:27-dind"}, "runs a container engine"),
        ("/data", {"command": ["iptables", "-F"]}, None),
        ("/data", {}, None),
    ],
)
def test_capabilities_are_advised_only_where_they_can_replace_privileged(
    policy_from, path, fields, need, mode
):
    sent = opening_the_node(path, others=[container("main", GPU)], **fields)

    (said,) = (each for each in Answer(sent, mode).messages if each.startswith("[privileged]"))

    assert ("add only the capabilities" in said) == (need is None)
    if need:
        assert need in said
        entry = re.search(r'add "(\{.*\})" to exemptions', said)[1]
        assert "privileged" not in told(Answer(sent, mode, policy=policy_from(f"exemptions: [{entry}]")))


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
        opening_the_node(image="example.com/gpu-exporter:2", others=[container("log", image="busybox:1")]),
        opening_the_node(image="example.com/rocm/partitioner:1"),
        opening_the_node(image="example.com/cuda:12", command=["nvidia-smi", "-pl", "150"]),
    ],
)
def test_tooling_is_pointed_to_an_exemption_that_ends_the_matter(policy_from, sent, mode):
    sent = workload(sent, "DaemonSet")

    answer = Answer(sent, mode)

    assert told(answer) == RULES if mode == "strict" else "privileged" in told(answer)
    entries = {re.search(r'add "(\{.*\})" to exemptions', each)[1] for each in answer.messages}
    assert not any("remove" in each or "resources.limits" in each for each in answer.messages)
    assert Answer(sent, mode, policy=policy_from(f"exemptions: [{max(entries, key=len)}]")).told == []


def test_tooling_hears_of_its_exemption_once(policy_from):
    sent = workload(opening_the_node(image="example.com/gpu-exporter:2"), "DaemonSet")
    named = policy_from("severities: [{rule: host-pid, severity: warn}]")

    assert Answer(sent).told == [("privileged", "warn")]
    assert Answer(sent, policy=named).told == [("privileged", "warn"), ("host-pid", "warn")]


def training(gpus):
    """A helper opens the node, and GKE's injector hands it devices, beside the container with the GPUs."""
    injected = {"devices.gke.io/container.app": "- path: /dev/nvidia0"}
    return opening_the_node(others=[container("train", {"nvidia.com/gpu": str(gpus)})], annotations=injected)


@pytest.mark.parametrize(
    ("gpus", "of", "is_quiet"),
    [(8, None, True), (4, None, False), (4, 4, True), (4, 8, False), (8, 16, False)],
)
def test_a_pod_that_holds_its_whole_node_can_reach_no_other_pods_gpu(gpus, of, is_quiet):
    facts = of and cluster(node(offers={"nvidia.com/gpu": str(of)}))
    routes = {*RULES, "device-annotation"}

    enforced, strict = (Answer(training(gpus), mode, facts=facts) for mode in ("enforce", "strict"))

    assert {rule for rule, _ in enforced.told} == (set() if is_quiet else routes)
    assert set(strict.told) == {(rule, "deny") for rule in routes}


def test_a_raised_rule_still_denies_on_a_whole_node(policy_from):
    for rule in (*RULES, "device-annotation"):
        policy = policy_from(f"severities: [{{rule: {rule}, severity: deny}}]")

        assert Answer(training(8), policy=policy).told == [(rule, "deny")]


def test_beside_amds_device_a_render_node_is_amds_too():
    sent = opening_the_node("/dev/dri", spec={"volumes": [{"name": "k", "hostPath": {"path": "/dev/kfd"}}]})

    fixes = [each.fix for each in Answer(sent).verdict.findings if each.rule == "host-path"]

    assert fixes == ['replace that volume with "amd.com/gpu: 1" under resources.limits'] * 2


def test_a_daemon_set_is_no_gpu_tooling_by_its_name_alone():
    sent = opening_the_node(name="nvidia-module-loader", image="ubuntu:24.04")

    assert Answer(workload(sent, "DaemonSet")).told == []


def test_an_app_named_driver_is_no_tooling():
    answer = Answer(opening_the_node(name="spark-driver", image="example.com/spark-cuda:3"))

    assert told(answer) == RULES
    assert not any("exemptions" in each for each in answer.messages)
