"""Each row of the table for privileged, and Pods that have nothing to do with GPUs, on a real API server."""

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, container, env_of, node, pod

pytestmark = pytest.mark.usefixtures("webhook")
SILENT = "kept in silence"


def privileged(limits, path=None, script=None, **fields):
    if script:
        fields["command"] = ["sh", "-c", f"{script} && exec ./serve"]
    mounts = [{"name": "v", "mountPath": "/mnt"}] if path else []
    app = container(limits=limits, securityContext=PRIVILEGED, volumeMounts=mounts, **fields)
    return pod(app, volumes=[{"name": "v", "hostPath": {"path": path}}] if path else [])


def gpus(count, name="nvidia.com/gpu"):
    return {name: str(count)}


RDMA = {"NCCL_IB_HCA": "mlx5"}
SCRIPTS = (
    "mount -t nfs a:/b /b",
    "sysctl -w vm.swappiness=1",
    "modprobe ib_umad",
    "nvidia-smi -pl 200",
    "ncu ./a",
)
# What the one node offers; then each Pod, what enforce says as it keeps privileged, and what strict does.
CLUSTERS = {
    "no GPU node": (
        {},
        [
            (privileged(gpus(8), env=RDMA), SILENT, "strips"),
            (privileged(GPU, "/dev/bus/usb"), "/dev/bus/usb", "denies"),
            (privileged({**gpus(4), "rdma/hca": "1"}), "IPC_LOCK", "strips"),
            *((privileged(GPU, script=each), f'"{each}"', "denies") for each in SCRIPTS),
        ],
    ),
    "eight cards and no label": (
        gpus(8),
        [
            (privileged(gpus(8), env=RDMA), SILENT, "strips"),
            (privileged(gpus(8)), SILENT, "strips"),
            (privileged(gpus(4), "/dev/infiniband", args=["--gpu-id=5"]), "IPC_LOCK", "strips"),
        ],
    ),
    "one card": (GPU, [(privileged(GPU, "/dev/bus/usb"), SILENT, "denies")]),
    "AMD": (
        gpus(8, "amd.com/gpu"),
        [(privileged(gpus(8, "amd.com/gpu"), "/dev/infiniband"), SILENT, "strips")],
    ),
    "a shared Intel GPU": (
        gpus(4, "gpu.intel.com/i915"),
        [(privileged(gpus(1, "gpu.intel.com/i915"), "/dev/bus/usb"), "/dev/bus/usb", "denies")],
    ),
}


@pytest.mark.parametrize("name", CLUSTERS)
def test_enforce_keeps_it_and_strict_gives_up_nothing(plane, namespace, fleet, name):
    offers, cases = CLUSTERS[name]
    fleet([node(offers=offers)])
    enforce, strict = namespace(), namespace("strict")

    for sent, words, in_strict in cases:
        kept, other = (plane.api.submit(sent, team, dry_run=True) for team in (enforce, strict))

        (app,) = kept.json()["spec"]["containers"]
        assert (app["securityContext"], app.get("args")) == (
            PRIVILEGED,
            sent["spec"]["containers"][0].get("args"),
        )
        said = [each for each in kept.warnings if not each.startswith("[gpu-fit]")]
        assert [each.startswith("[privileged-needed]") and words in each for each in said] == (
            [] if words == SILENT else [True]
        )
        if in_strict == "denies":
            assert "[privileged-needed]" in other.message
        elif sent["spec"]["volumes"]:
            assert "[host-path]" in other.message
        else:
            assert other.json()["spec"]["containers"][0]["securityContext"] == {}


def test_a_pod_that_has_nothing_to_do_with_gpus_hears_nothing(plane, namespace):
    teams = {mode: namespace(mode) for mode in ("warn", "enforce", "strict")}
    root = {"name": "root", "hostPath": {"path": "/"}}
    for sent in (
        pod(container(securityContext=PRIVILEGED)),
        pod(container(volumeMounts=[{"name": "root", "mountPath": "/host"}]), volumes=[root]),
        pod(container(), hostPID=True),
        pod(container(securityContext={"capabilities": {"add": ["SYS_ADMIN"]}})),
    ):
        warned, enforced, strict = (plane.api.submit(sent, team, dry_run=True) for team in teams.values())

        assert (warned.ok, [*warned.warnings, *enforced.warnings], strict.ok) == (True, [], False)
        assert env_of(enforced.json()) == {NVD: "void"}


def test_helpers_hear_nothing_in_a_pod_that_holds_its_whole_node(plane, namespace, fleet):
    fleet([node(offers=gpus(4))])
    team, helpers = namespace(), [container("health", securityContext=PRIVILEGED)]
    injected = {"devices.gke.io/container.health": "- path: /dev/nvidia0"}

    whole, part = (
        plane.api.submit(
            pod(container(limits=gpus(count)), initContainers=helpers, annotations=injected),
            team,
            dry_run=True,
        )
        for count in (4, 2)
    )

    assert (whole.ok, whole.warnings) == (True, [])
    assert {each.split()[0] for each in part.warnings} == {"[privileged]", "[device-annotation]"}


def test_strict_admits_the_worker_that_kuberay_makes(plane, namespace):
    waiting = container("wait-gcs-ready", securityContext=PRIVILEGED)
    sent = pod(container("ray-worker", GPU, securityContext=PRIVILEGED), initContainers=[waiting])

    answer = plane.api.submit(sent, namespace("strict"), dry_run=True)

    spec = answer.json()["spec"]
    assert [each["securityContext"] for each in spec["initContainers"] + spec["containers"]] == [{}, {}]
    assert ['"ray-worker"' in each for each in answer.warnings if "[privileged]" in each] == [True]
