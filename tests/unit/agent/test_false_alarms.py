"""What looks like a trespass or an idle grant, and is none."""

import shutil

import pytest

from tests.support.builders import GPU, PRIVILEGED, container
from tests.support.gpu_node import POD_CGROUP, claimed, devices
from tests.support.nvml.driver import gpu_uuid
from webhook.model.policy.settings import Exemption, Policy

GPU_0 = gpu_uuid(0)
MPS_SERVER = "nvidia-cuda-mps"


@pytest.mark.parametrize(
    ("granted", "metadata"),
    [
        pytest.param(devices(f"{GPU_0}::1"), {}, id="time-slicing"),
        pytest.param(claimed("gpu-0"), {}, id="one claim"),
        pytest.param(
            devices(f"{GPU_0}-1"),
            {"annotations": {"hami.io/vgpu-devices-allocated": f"{GPU_0},NVIDIA,3000,0:;"}},
            id="hami",
        ),
        pytest.param(b"", {"labels": {"runai-gpu-group": "a"}}, id="kai"),
    ],
)
def test_pods_that_share_a_card(bench, node, granted, metadata):
    device = {"name": "gpu-0", "attributes": {"uuid": {"string": GPU_0}}}
    bench.slices = [{"spec": {"driver": "gpu.nvidia.com", "pool": {"name": "own"}, "devices": [device]}}]
    bench.pod("gpu-reservation-1f", devices(GPU_0), metadata={"labels": {"runai-gpu-group": "a"}})
    for name in "ab":
        node.run(bench.pod(name, granted, metadata=metadata), 0)

    assert (bench.read(), bench.events) == ({"a": "in-use", "b": "in-use"}, [])


@pytest.mark.parametrize("in_a_pod", [True, False])
def test_the_mps_server_is_no_intruder_and_may_hide_its_clients(bench, node, in_a_pod):
    node.run(bench.pod("daemon") if in_a_pod else None, 0, name=MPS_SERVER)
    node.run(bench.pod("listed", devices(f"{GPU_0}::0")), 0, kind="m")
    bench.pod("unlisted", devices(f"{GPU_0}::1"))

    assert (bench.read(8), bench.events) == ({"listed": "in-use", "unlisted": "unknown"}, [])


def test_the_mps_servers_name_is_no_cover_on_a_card_that_one_pod_holds(bench, node):
    bench.pod("holder", devices(GPU_0))
    node.run(bench.pod("p"), 0, name=MPS_SERVER)

    assert bench.read()["p"] == "trespassing"


def test_an_init_container_has_no_listed_grant_until_it_ends(bench, node):
    pod = bench.pod("p", initContainers=[container("warm-up", GPU)])
    pod["status"] = {
        "phase": "Pending",
        "initContainerStatuses": [{"name": "warm-up", "state": {"running": {}}}],
    }
    node.run(pod, 0, container="warm-up")
    assert (bench.read(8), bench.events) == ({"p": "unknown"}, [])

    pod["status"]["initContainerStatuses"][0]["state"] = {"terminated": {"exitCode": 0}}
    assert bench.read() == {"p": "trespassing"}


def test_a_claim_that_an_older_kubelet_does_not_list(bench, node):
    node.run(bench.pod("p", app={"resources": {"claims": [{"name": "gpu"}]}}), 0)

    assert (bench.read(), bench.events) == ({"p": "unknown"}, [])


@pytest.mark.parametrize("unknown_to", ["kubelet", "API server"])
def test_a_pod_that_is_starting(bench, node, unknown_to):
    node.run(bench.pod("p"), 0)
    (node.kubelet.pods if unknown_to == "kubelet" else bench.pods).clear()

    assert (bench.read(), bench.events) == ({}, [])


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [("metadata", "deletionTimestamp", "2027-01-01T00:00:00Z"), ("status", "phase", "Succeeded")],
)
def test_a_pod_that_is_ending_neither_trespasses_nor_holds(bench, node, part, key, value):
    for old in (bench.pod("released"), bench.pod("still-listed", devices(GPU_0))):
        old[part][key] = value
        node.run(old, 0)
    node.run(bench.pod("new", devices(GPU_0)), 0)

    assert (bench.read(8), bench.events) == ({"new": "in-use"}, [])


def test_a_process_in_one_reading_only(bench, node):
    pod = bench.pod("p")
    for _ in range(3):
        pid = node.run(pod, 0)
        bench.read(1)
        node.end(pid)
        bench.read(1)

    assert bench.events == []


@pytest.mark.parametrize("gap", [True, False])
def test_a_pid_that_the_driver_still_lists_is_given_to_another_pod(bench, node, gap):
    pid = node.run(bench.pod("holder", devices(GPU_0)), 0)
    heir = bench.pod("heir")
    bench.read()
    if gap:
        shutil.rmtree(node.proc / str(pid))
        bench.read()

    node.write_process(pid, POD_CGROUP.format(uid=heir["metadata"]["uid"], id="0" * 64), started=900)

    assert (bench.read(8), bench.events) == ({"holder": "unknown"}, [])


@pytest.mark.parametrize(
    ("exemption", "reported"),
    [
        ({"namespaces": ["team"]}, False),
        ({"images": ["example.com/app"]}, False),
        ({"namespaces": ["team"], "rules": ["privileged"]}, False),
        ({"namespaces": ["other"]}, True),
        ({"images": ["example.com/side"]}, True),
        ({"namespaces": ["team"], "rules": ["gpu-name"]}, True),
    ],
)
def test_exempt_tooling(bench_with, node, exemption, reported):
    bench = bench_with(Policy(exemptions=(Exemption(name="tools", **exemption),)))
    node.run(bench.pod("p", app={"securityContext": PRIVILEGED}, others=[container("side")]), 0)

    assert bench.read() == ({"p": "trespassing"} if reported else {})
