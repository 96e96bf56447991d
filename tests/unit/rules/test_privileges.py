import pytest

from tests.support.builders import (
    GPU,
    NO_INJECTION,
    NVD,
    PRIVILEGED,
    Answer,
    cluster,
    container,
    gpu_pod,
    node,
    pod,
)
from webhook.model.policy.settings import Exemption, Policy

LOCKING = {**PRIVILEGED, "capabilities": {"add": ["IPC_LOCK"]}}
ONE_CARD = cluster(node(labels={"nvidia.com/gpu.count": "1"}, offers={**GPU, "example.com/erdma": "1"}))
FOUR_CARDS = cluster(
    node(labels={"nvidia.com/gpu.count": "4"}, offers={"nvidia.com/gpu": "4", "devic.es/video": "1"})
)


def mounting(path, limits=GPU, **mount):
    mounts = [{"name": "v", "mountPath": "/mnt", **mount}]
    app = container(limits=limits, securityContext=PRIVILEGED, volumeMounts=mounts)
    return pod(app, volumes=[{"name": "v", "hostPath": {"path": path}}])


def running(**fields):
    return gpu_pod(securityContext=PRIVILEGED, **fields)


def script(text, **fields):
    return running(command=["sh", "-c", text], **fields)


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
    "Bidirectional mount at /mnt": mounting("/data", mountPropagation="Bidirectional"),
    '"mount -t cifs //a/b /b -o"': script("mount -t cifs //a/b /b -o user=me,password=hunter2"),
    '"sysctl net.core.somaxconn=1024"': script("cd /; /sbin/sysctl net.core.somaxconn=1024"),
    '"modprobe nvidia-peermem"': script("sudo -E modprobe nvidia-peermem"),
    '"nvidia-smi -i 0 -mig 1"': script("if true; then timeout 5 nvidia-smi -i 0 -mig 1; fi"),
    '"nvidia-smi --power-limit=250"': running(
        lifecycle={"postStart": {"exec": {"command": ["nvidia-smi", "--power-limit=250"]}}}
    ),
    '"nvidia-smi mig -cgi 19"': running(args=["-c", "nvidia-smi mig -cgi 19"]),
    '"nvidia-smi -i 0 -gtt 70"': script("nvidia-smi -i 0 -gtt 70"),
    '"ncu ./kernel"': running(command=["mpirun", "-n", "1", "ncu", "./kernel"]),
    '"ip link set eth0 mtu 9000"': script("ip link set eth0 mtu 9000"),
    "writes /proc/sys/vm/drop_caches": script("echo 3 > /proc/sys/vm/drop_caches"),
    '"insmod a.ko"': script(f"insmod a.ko; echo {'$(' * 60}{')' * 60}"),  # past the parser's limit
}
MAY_WANT_IT = {
    "GPUDirect": running(image="example.com/gpudirect-tcpxo/nccl-plugin:1"),
    "/dev/snd": mounting("/dev/snd"),
    "mounts /dev,": mounting("/dev"),
    "/dev/infiniband": mounting("/dev/infiniband"),
    "IPC_LOCK": running(env={"NCCL_IB_HCA": "mlx5"}),
    "FI_PROVIDER=efa": running(command=["sh", "-c", 'export FI_PROVIDER="efa"; python train.py']),
    "ulimit -l unlimited": script("ulimit -l unlimited; python train.py"),
    "SYS_RESOURCE": gpu_pod(securityContext=LOCKING, command=["sh", "-c", "ulimit -l unlimited && train"]),
    "is a GPU monitor": running(image="example.com/intel-gpu-exporter:1"),
    "asks for RDMA": running(limits={**GPU, "example.com/erdma": "1"}),
    "/dev/video0": running(env={"DEFAULT_SOURCE": "/dev/video0"}),
}
NO_OTHER_USE = [
    running(),
    running(image="docker:27-cli"),
    script("mount | grep shm; mount -t nfs; sysctl -n vm.swappiness; ip addr; ulimit -n 65536; ulimit -l"),
    script("nvidia-smi -L; nvidia-smi dmon -c 5; nvidia-smi mig -lgi; ncu --version; cat /sys/kernel/a"),
    script("echo mount /a; ssh node modprobe a; python train.py --ncu mount /a # modprobe a"),
    script(f"echo {'$(' * 60}{')' * 60}"),
    gpu_pod(
        securityContext={**PRIVILEGED, "capabilities": {"add": ["NET_ADMIN"]}}, command=["nft", "-f", "a"]
    ),
    running(command=["sh", "-c", "pip install s3fs torch"]),
    running(env={"NCCL_IB_DISABLE": "1", "NCCL_IB_HCA": "mlx5"}),
    gpu_pod(securityContext=LOCKING, limits={**GPU, "rdma/hca": "1"}, env={"NCCL_IB_HCA": "mlx5"}),
    mounting("/dev/video0", {**GPU, "squat.ai/video": "1"}),
    *map(mounting, ("/dev/shm", "/dev/nvidia0", "/dev/dri", "/models")),
]


def stays(answer):
    return answer.allowed and answer.object["spec"]["containers"][0]["securityContext"].get(
        "privileged", False
    )


@pytest.mark.parametrize("named", NEEDS_IT)
def test_what_cannot_work_without_it_keeps_it_and_strict_denies(named):
    kept, strict = Answer(NEEDS_IT[named]), Answer(NEEDS_IT[named], "strict", facts=ONE_CARD)

    assert (stays(kept), finding(kept).severity, strict.allowed) == (True, "warn", False)
    for found in map(finding, (kept, strict)):
        assert (found.rule, found.suggestion) == ("privileged-needed", ())
        assert named in found.message


@pytest.mark.parametrize("named", MAY_WANT_IT)
def test_what_may_need_it_keeps_it_and_strict_strips(named):
    kept, strict = (
        finding(Answer(MAY_WANT_IT[named], mode, facts=FOUR_CARDS)) for mode in ("enforce", "strict")
    )

    assert (kept.rule, kept.severity, kept.suggestion) == ("privileged-needed", "warn", ())
    assert (strict.rule, strict.severity, strict.suggestion) == ("privileged", "fix", ())
    assert named in kept.message
    assert named in strict.message


@pytest.mark.parametrize("sent", [running(), *NEEDS_IT.values(), *MAY_WANT_IT.values()])
def test_a_whole_node_keeps_it_in_silence(sent):
    answer = Answer(sent, facts=ONE_CARD)

    assert stays(answer)
    assert not any(rule.startswith("privileged") for rule, _ in answer.told)
    assert Answer(answer.object, facts=ONE_CARD, validating=True).allowed


@pytest.mark.parametrize(
    ("sent", "facts", "denied_by"),
    [
        (mounting("/dev/video0"), None, {"privileged", "privileged-needed"}),
        (script("modprobe a"), None, {"privileged", "privileged-needed"}),
        (mounting("/dev/snd"), None, {"privileged"}),
        (running(), None, {"privileged"}),
        (running(), ONE_CARD, {"privileged"}),
        (script("modprobe a"), ONE_CARD, {"privileged"}),
        (mounting("/dev/snd"), cluster(node()), {"privileged"}),
        (mounting("/dev/snd"), ONE_CARD, set()),
        (MAY_WANT_IT["is a GPU monitor"], ONE_CARD, {"privileged"}),
        (MAY_WANT_IT["asks for RDMA"], ONE_CARD, {"privileged"}),
    ],
)
def test_what_each_raised_rule_denies(policy_from, sent, facts, denied_by):
    for rule in ("privileged", "privileged-needed"):
        policy = policy_from(f"severities: [{{rule: {rule}, severity: deny}}]")

        assert Answer(sent, policy=policy, facts=facts).allowed == (rule not in denied_by), rule


@pytest.mark.parametrize(
    ("start", "policy", "facts", "index"),
    [
        ("modprobe a", "", FOUR_CARDS, 3),
        (f"export CUDA_VISIBLE_DEVICES=${NVD}; modprobe a", "", FOUR_CARDS, 3),
        ("true", "exemptions: [{namespaces: [team], rules: [privileged]}]", FOUR_CARDS, 3),
        ("true", "severities: [{rule: privileged, severity: warn}]", FOUR_CARDS, 3),
        ("true", "", FOUR_CARDS, 0),
        ("modprobe a", "", ONE_CARD, 0),
    ],
)
def test_it_keeps_its_indices_while_they_are_physical(policy_from, start, policy, facts, index):
    answer = Answer(script(f"{start}; serve --gpu-id=3"), policy=policy_from(policy), facts=facts)

    assert answer.object["spec"]["containers"][0]["command"][2] == f"{start}; serve --gpu-id={index}"


def test_another_containers_init_step_still_gets_its_pull_secret():
    mounts = [{"name": "v", "mountPath": "/cfg"}]
    kept = container("kept", GPU, securityContext=PRIVILEGED, command=["dockerd"], volumeMounts=mounts)
    sent = pod(
        kept,
        container("other", GPU, volumeMounts=mounts),
        annotations={"gpu-warden.io/config-files": "kept:/cfg/a.txt\nother:/cfg/a.txt"},
        volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}],
    )

    spec = Answer(sent, policy=Policy(init_pull_secrets=("registry",))).object["spec"]

    assert (spec["containers"][0], spec["imagePullSecrets"]) == (kept, [{"name": "registry"}])
    assert spec["initContainers"]


@pytest.mark.parametrize("sent", NO_OTHER_USE)
def test_with_no_other_use_it_is_stripped(sent):
    found = finding(Answer(sent, facts=FOUR_CARDS))

    assert found.message == (
        '[privileged] container "app": privileged shows it every GPU on its node, so two such Pods would '
        'share GPU 0; gpu-warden removed "privileged: true"'
    )
    assert found.suggestion == found.edits


def test_the_message_names_the_device_the_offered_resource_and_an_exemption_that_works():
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


@pytest.mark.parametrize(
    ("product", "gpus", "is_whole"),
    [("NVIDIA-GB200", 4, True), ("NVIDIA-GB300", 2, False), ("NVIDIA-B200", 4, False)],
)
def test_with_no_node_known_four_gpus_fill_a_grace_blackwell_tray(product, gpus, is_whole):
    app = container(limits={"nvidia.com/gpu": str(gpus)}, securityContext=PRIVILEGED)

    assert stays(Answer(pod(app, nodeSelector={"nvidia.com/gpu.product": product}))) == is_whole
