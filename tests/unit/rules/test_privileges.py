import pytest

from tests.support.builders import (
    GPU,
    NO_INJECTION,
    PRIVILEGED,
    Answer,
    cluster,
    container,
    gpu_pod,
    node,
    pod,
)
from webhook.model.policy.settings import Exemption, Policy

ONE_CARD = cluster(node(labels={"nvidia.com/gpu.count": "1"}))
FOUR_CARDS = cluster(
    node(labels={"nvidia.com/gpu.count": "4"}, offers={"nvidia.com/gpu": "4", "devic.es/video": "1"})
)


def mounting(path, limits=GPU, **mount):
    mounts = [{"name": "v", "mountPath": "/mnt", **mount}]
    app = container(limits=limits, securityContext=PRIVILEGED, volumeMounts=mounts)
    return pod(app, volumes=[{"name": "v", "hostPath": {"path": path}}])


def running(**fields):
    return gpu_pod(securityContext=PRIVILEGED, **fields)


def finding(answer):
    (found,) = [each for each in answer.verdict.findings if each.rule.startswith("privileged")]
    return found


NEEDS_IT = {
    "/dev/bus/usb": mounting("/dev/bus/usb/"),
    "/dev/ttyUSB0": mounting("/dev/ttyUSB0"),
    "/dev/video2": mounting("/dev", subPath="video2"),
    "/dev/apex_0": mounting("/dev/apex_0"),
    "/dev/fuse": mounting("/dev/fuse"),
    "uses /dev/video0": running(args=["--source=/dev/video0"]),
    "through /dev/fuse": running(command=["sh", "-c", "gcsfuse bucket /data && python train.py"]),
    "container engine": running(image="docker:27-dind"),
    "engine, which": running(command=["sh", "-c", "dockerd & make test"]),
}
MAY_WANT_IT = {
    "GPUDirect": running(image="example.com/gpudirect-tcpxo/nccl-plugin:1"),
    "/dev/snd": mounting("/dev/snd"),
    "mounts /dev,": mounting("/dev"),
    "/dev/infiniband": mounting("/dev/infiniband"),
    "IPC_LOCK": running(env={"NCCL_IB_HCA": "mlx5"}),
    "FI_PROVIDER=efa": running(command=["sh", "-c", 'export FI_PROVIDER="efa"; python train.py']),
    "/dev/video0": running(env={"DEFAULT_SOURCE": "/dev/video0"}),
}
NO_OTHER_USE = [
    running(),
    running(image="docker:27-cli"),
    running(command=["sh", "-c", "pip install s3fs torch"]),
    running(env={"NCCL_IB_DISABLE": "1", "NCCL_IB_HCA": "mlx5"}),
    running(limits={**GPU, "rdma/hca": "1"}, env={"NCCL_IB_HCA": "mlx5"}),
    mounting("/dev/video0", {**GPU, "squat.ai/video": "1"}),
    *map(mounting, ("/dev/shm", "/dev/nvidia0", "/dev/dri", "/models")),
]


@pytest.mark.parametrize("named", NEEDS_IT)
def test_what_cannot_work_without_privileged_is_denied(named):
    for answer in (Answer(NEEDS_IT[named]), Answer(NEEDS_IT[named], "strict", facts=ONE_CARD)):
        assert (answer.allowed, finding(answer).rule) == (False, "privileged-needed")
        assert named in finding(answer).message


@pytest.mark.parametrize("named", MAY_WANT_IT)
def test_what_may_want_it_is_stripped_and_told_of_that_use(named):
    found = finding(Answer(MAY_WANT_IT[named], facts=FOUR_CARDS))

    assert (found.rule, found.severity, found.suggestion) == ("privileged", "fix", ())
    assert named in found.message


@pytest.mark.parametrize("sent", [*NEEDS_IT.values(), *MAY_WANT_IT.values()])
def test_another_use_keeps_it_on_a_whole_node(sent):
    answer = Answer(sent, facts=ONE_CARD)

    assert answer.allowed
    assert answer.object["spec"]["containers"][0]["securityContext"] == PRIVILEGED
    assert Answer(answer.object, facts=ONE_CARD, validating=True).allowed


@pytest.mark.parametrize("sent", NO_OTHER_USE)
def test_with_no_other_use_it_is_stripped_even_on_a_whole_node(sent):
    found = finding(Answer(sent, facts=ONE_CARD))

    assert found.message == (
        '[privileged] container "app": privileged shows it every GPU on its node, so two such Pods would '
        'share GPU 0; gpu-warden removed "privileged: true"'
    )
    assert found.suggestion == found.edits


def test_the_denial_names_the_device_the_offered_resource_and_an_exemption_that_works():
    sent = mounting("/dev/video0")
    exemption = Exemption("e", namespaces=("team",), images=("example.com/app",), rules=("privileged",))

    assert finding(Answer(sent, facts=FOUR_CARDS)).message == (
        '[privileged-needed] container "app": privileged shows it every GPU on its node, yet it mounts '
        '/dev/video0, which fails without it; remove "privileged: true" and ask a device plugin for it, '
        'as in "devic.es/video: 1". Or ask your administrator to add "{namespaces: [team], images: '
        '[example.com/app], rules: [privileged]}" to exemptions in the policy.'
    )
    assert Answer(sent, policy=Policy(exemptions=(exemption,), **NO_INJECTION)).object == sent


@pytest.mark.parametrize(
    ("listed", "is_advised"), [("other:/b.txt\n/etc/a.txt", False), ("a.txt", False), ("other:/b.txt", True)]
)
def test_the_advice_to_list_files_reads_the_list_as_the_init_step_does(listed, is_advised):
    app = container(limits=GPU, securityContext=PRIVILEGED, workingDir="/srv", args=["-c", "a.txt"])
    other = container("other", GPU, workingDir="/")

    message = finding(Answer(pod(app, other, annotations={"gpu-warden.io/config-files": listed}))).message

    assert (
        message.endswith("If a.txt names a GPU, list it in the annotation gpu-warden.io/config-files.")
        == is_advised
    )


@pytest.mark.parametrize(("limits", "is_told"), [(GPU, False), ({"nvidia.com/gpumem": "3k"}, True)])
def test_a_privileged_sidecar_stays_and_hears_of_hami_only_under_it(limits, is_told):
    answer = Answer(pod(container(limits=limits), container("net", securityContext=PRIVILEGED)))

    assert ("HAMi 2.10 denies" in finding(answer).message) == is_told
    assert answer.object["spec"]["containers"][1]["securityContext"] == PRIVILEGED
