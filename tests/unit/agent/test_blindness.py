"""A source that fails costs its own detail. The agent says so, and never that a grant is idle."""

import asyncio
import random

import pytest
from grpclib import GRPCError, Status

from tests.support.builders import GPU
from tests.support.gpu_node import GpuNode, claimed, devices
from tests.support.nvml.driver import gpu_uuid, mig_uuid
from webhook.agent.node.pod_resources import KUBELET_ROOTS, KubeletError, list_allocations

GPU_0, GPU_1 = gpu_uuid(0), gpu_uuid(1)


def remove_socket(node):
    node.kubelet.stop()
    node.kubelet.socket.unlink(missing_ok=True)


def answer(value):
    return lambda node: setattr(node.kubelet, "answer", value)


@pytest.mark.parametrize(
    ("fault", "sense", "cause"),
    [
        (remove_socket, "kubelet", "agent.kubeletRoots"),
        (answer(GRPCError(Status.RESOURCE_EXHAUSTED, "rejected by rate limit")), "kubelet", "rate limit"),
        (answer(b"\x0a\x7f<html>"), "kubelet", "not a list of Pods"),
        (lambda node: node.show("9"), "driver", "not loaded"),
        (lambda node: node.show("999"), "driver", "does not answer"),
        (lambda node: node.show(""), "driver", "shows no GPU"),
        (lambda node: node.write_process(1, "0::/\n"), "processes", "hostPID: true"),
    ],
)
def test_a_blind_agent_says_why_and_calls_nothing_idle(bench, node, fault, sense, cause):
    bench.pod("p", devices(GPU_0))
    assert bench.read(8) == {"p": "idle"}

    fault(node)

    assert bench.read(8).get("p", "unknown") == "unknown"
    assert (bench.report.blind, bench.told) == ([sense], [("GPUAgentBlind", "own")])
    assert cause in bench.events[0]["message"]
    assert [source for source, value in bench.gauge("blind").items() if value] == [sense]
    assert bench.gauge("trespassers") == bench.gauge("idle_seconds") == {}
    assert node.driver.open_clients == 0


@pytest.mark.parametrize(
    ("letter", "granted", "sense", "cause"),
    [
        ("l", GPU_1, "driver", "fallen off the bus"),
        ("e", GPU_1, "driver", "Unknown Error"),
        ("n", GPU_1, "processes", "GPU 1 lists no processes"),
        ("m", mig_uuid(1, 3), "processes", "agent.mig"),
    ],
)
def test_one_unreadable_card_leaves_the_others(bench, node, letter, granted, sense, cause):
    node.show(f"o{letter}")
    bench.pod("on-the-card", devices(granted))
    bench.pod("quiet", devices(GPU_0))
    node.run(bench.pod("moved", devices(granted)), 0)

    assert bench.read(8) == {"on-the-card": "unknown", "quiet": "idle", "moved": "trespassing"}
    assert bench.report.blind == [sense]
    assert any(cause in each["message"] for each in bench.events)


def test_a_process_on_a_mig_device_that_is_not_listed(bench, node):
    node.show("a")
    node.run(bench.pod("p", devices(mig_uuid(0, 2))), 0, instance=2)

    assert (bench.read(), bench.told) == ({"p": "unknown"}, [("GPUAgentBlind", "own")])


def test_an_unknown_cgroup_form_costs_its_own_card(bench, node):
    node.run(bench.pod("odd", devices(GPU_0)), 0, cgroup="0::/kubepods/sandbox-7/{id}\n")
    bench.pod("quiet", devices(GPU_1))

    assert bench.read(8) == {"odd": "unknown", "quiet": "idle"}
    assert bench.told == [("GPUAgentBlind", "own")]


@pytest.mark.parametrize(
    ("granted", "allocation"),
    [
        *((devices(f"{GPU_0}-3"), broken) for broken in ("", ";;", "\x00,,,:", f"{GPU_0},NVIDIA")),
        (devices("slot 7"), ""),
        (claimed("not-in-any-slice"), ""),
        (claimed("", driver=""), ""),
    ],
)
def test_a_grant_that_cannot_be_placed_costs_its_own_pod(bench, node, granted, allocation):
    annotations = {"hami.io/vgpu-devices-allocated": allocation}
    node.run(bench.pod("odd", granted, app={"limits": GPU}, metadata={"annotations": annotations}), 0)
    node.run(bench.pod("sound", devices(GPU_1)), 1)

    assert (bench.read(), bench.events) == ({"odd": "unknown", "sound": "in-use"}, [])


def test_a_quick_restart_of_the_kubelet_changes_nothing(bench, node):
    bench.pod("p", devices(GPU_0))
    bench.read(8)
    before = bench.report

    node.kubelet.stop()
    bench.read(1)
    assert bench.report == before
    node.kubelet.start()
    bench.read()

    assert (bench.report, bench.events) == (before, [])


def test_time_that_was_not_watched_is_not_idle_time(bench, node):
    bench.pod("p", devices(GPU_0))
    bench.read()
    node.kubelet.stop()
    bench.read(8)
    assert bench.report.blind == ["kubelet"]

    node.kubelet.start()

    assert (bench.read(), bench.report.blind) == ({"p": "not-yet-used"}, [])


def test_a_driver_that_hangs(bench_with, node):
    bench = bench_with(driver_timeout=0.01)
    node.show("H")
    try:
        bench.read()
    finally:
        node.show("rr")

    assert "hangs" in bench.events[0]["message"]


@pytest.mark.parametrize(
    "root", ["var/lib/kubelet", "var/lib/k0s/kubelet", "var/snap/microk8s/common/var/lib/kubelet"]
)
def test_the_socket_is_found_on_each_distribution_past_a_dead_one(root):
    with GpuNode(kubelet_root=root) as node:
        node.kubelet.grant(
            {"metadata": {"name": "p", "namespace": "n"}, "spec": {"containers": [{"name": "c"}]}}
        )
        dead = node.root / "old/pod-resources/kubelet.sock"
        dead.parent.mkdir(parents=True)
        dead.touch()
        roots = [node.root / each.lstrip("/") for each in ("old", *KUBELET_ROOTS)]

        assert list(asyncio.run(list_allocations(roots))) == [("n", "p")]


def test_a_damaged_answer_is_read_or_refused(bench, node):
    bench.pod("p", devices(GPU_0), claimed("gpu-0"))
    (sound,) = node.kubelet.pods.values()
    seeded, refused = random.Random(1), 0
    for _ in range(60):
        position = seeded.randrange(len(sound))
        node.kubelet.answer = sound[:position] + seeded.randbytes(1) + sound[position + 1 :]
        try:
            bench.runner.run(list_allocations([node.root / "var/lib/kubelet"]))
        except KubeletError:
            refused += 1

    assert 0 < refused < 60
