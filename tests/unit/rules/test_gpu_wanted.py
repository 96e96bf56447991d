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
from webhook.model.policy.settings import Exemption, Policy

VLLM = "vllm/vllm-openai:v0.10.0"


def wanted(answer):
    return [each for each in answer.messages if each.startswith("[gpu-wanted]")]


@pytest.mark.parametrize("mode", ["warn", "enforce"])
def test_the_warning_gives_the_limit_that_the_nodes_offer(mode):
    sent = pod(container(), container("proxy"), runtimeClassName="nvidia")

    answer = Answer(sent, mode, facts=cluster(node(offers={"nvidia.com/gpu.shared": "4"})))

    assert answer.messages == [
        '[gpu-wanted] container "app": it runs under the RuntimeClass "nvidia", but asks for no GPU, so '
        "enforce hides every GPU with NVIDIA_VISIBLE_DEVICES=void; "
        'add "nvidia.com/gpu.shared: 1" under resources.limits, or remove runtimeClassName if it uses no GPU'
    ]


@pytest.mark.parametrize("app", [container(image=VLLM), container(env={NVD: "all"})])
def test_removing_the_class_is_no_way_out_for_a_container_with_a_sign_of_its_own(app):
    first = Answer(pod(app, runtimeClassName="nvidia"))

    for answer in (first, Answer(first.object)):
        (warning,) = wanted(answer)
        assert "runtimeClassName" not in warning


@pytest.mark.parametrize(
    "sent",
    [
        pod(container(image=VLLM)),
        pod(container(args=["--device", "cuda:0"])),
        pod(container(env={NVD: "all"})),
        pod(container(limits={"aliyun.com/gpu-count": "1"})),
        pod(container(image=VLLM, limits={"nvidia.com/gpu": "0"})),
    ],
)
def test_a_sign_draws_the_warning_and_the_pod_carries_it(sent):
    answer = Answer(sent)

    assert env_of(answer.object)[NVD] == "void"
    assert wanted(answer)[0] in answer.object["metadata"]["annotations"]["gpu-warden.io/changes"]


@pytest.mark.parametrize(
    "sent",
    [
        pod(container(), tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}]),
        pod(container(image="nvidia/cuda:12.4.1-base-ubuntu22.04", command=["sleep", "infinity"])),
        pod(container(limits=GPU), container("proxy"), runtimeClassName="nvidia"),
        pod(container(env={NVD: "none"}), runtimeClassName="nvidia"),
        pod(container(image=VLLM, limits={"google.com/tpu": "4"})),
        pod(container(image=VLLM, resources={"claims": [{"name": "c"}]})),
        pod(container(securityContext=PRIVILEGED)),
        workload(pod(container()), "DaemonSet"),
        workload(pod(container(image="example.com/amdgpu-exporter")), "DaemonSet"),
        workload(pod(container(image="nvcr.io/nvidia/gpu-operator:v25.10.0"))),
        pod(container(env={"HIP_VISIBLE_DEVICES": "0"}, securityContext=PRIVILEGED)),
    ],
)
def test_without_a_sign_void_is_not_mentioned(sent):
    assert not any(NVD in each for each in Answer(sent).messages)


def test_a_second_pass_says_nothing_new():
    sent = pod(container("first"), container("second", env={NVD: "all"}), runtimeClassName="nvidia")

    first = Answer(sent)

    assert wanted(first) == wanted(Answer(first.object))
    assert Answer(first.object).patch == []


def test_the_exemption_that_tooling_is_shown_works():
    sent = workload(pod(container(image="mirror.local:5000/dcgm-exporter:4@sha256:ab")), "DaemonSet")
    exemption = Exemption("e", namespaces=("team",), images=("mirror.local:5000/dcgm-exporter",))

    assert '"{namespaces: [team], images: [mirror.local:5000/dcgm-exporter]}"' in wanted(Answer(sent))[0]
    assert Answer(sent, policy=Policy(exemptions=(exemption,))).object == sent


def test_an_exemption_from_void_lifts_the_warning():
    policy = Policy(exemptions=(Exemption("e", namespaces=("team",), rules=("image-visible-devices",)),))

    assert Answer(pod(container(image=VLLM)), policy=policy).messages == []


@pytest.mark.parametrize(
    ("name", "is_offered", "may_be_a_gpu"),
    [
        *(
            (f"nvidia.com/{name}", False, True)
            for name in ("vgpu", "gpu-5gb", "a100", "GA102GL_A10", "Tesla-T4")
        ),
        *((f"nvidia.com/{name}", True, False) for name in ("hostdev", "dpu", "mlnxnics", "bf2_vf", "rdma_a")),
        ("example.com/gpu", True, True),
        ("example.com/gpu", False, False),
        ("aliyun.com/gpu-count", True, False),
    ],
)
def test_an_unknown_gpu_resource_is_spared_in_enforce_alone(name, is_offered, may_be_a_gpu):
    sent = pod(container(limits={name: "1"}))
    facts = cluster(node(offers={name: "1"})) if is_offered else None

    enforced, strict = (Answer(sent, mode, policy=Policy(), facts=facts) for mode in ("enforce", "strict"))

    assert (enforced.object == sent) == may_be_a_gpu
    assert env_of(strict.object)[NVD] == "void"
    assert any("to resources in the policy" in each for each in wanted(strict)) == may_be_a_gpu
