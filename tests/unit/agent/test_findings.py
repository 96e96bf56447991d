"""What the agent says of trespass, outsiders and idle grants."""

import json

import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, container
from tests.support.gpu_node import devices
from tests.support.nvml.driver import gpu_uuid, mig_uuid
from webhook.admission.engine.catalog import BY_ID
from webhook.agent.routes import ROUTE_RULES
from webhook.analysis.inventory.agent_report import PodUse
from webhook.kube.client import ApiError

GPU_0, GPU_1 = gpu_uuid(0), gpu_uuid(1)


@pytest.fixture
def garage(bench, node):
    """It holds GPU 1, and GPU 0 is in use by its holder, in another namespace."""
    node.run(bench.pod("lobby", devices(GPU_0), app={"limits": GPU}, namespace="other"), 0)
    return bench.pod("garage", devices(GPU_1), app={"limits": GPU, "securityContext": PRIVILEGED})


def test_pods_on_their_own_gpus_draw_nothing(bench, node, garage):
    node.run(garage, 1)

    assert bench.read() == {"lobby": "in-use", "garage": "in-use"}
    assert (bench.events, bench.report.blind) == ([], [])
    assert bench.gauge("trespassers") == {"GPU 0": 0, "GPU 1": 0}
    assert bench.gauge("memory_used_bytes") == {"GPU 0": 2**30, "GPU 1": 2**30}
    assert node.driver.open_clients == 0


@pytest.mark.parametrize("kind", "cgm")
def test_a_trespass_in_any_process_list_is_told_once_to_both_pods(bench, node, garage, kind):
    node.run(garage, 0, kind=kind)
    node.run(garage, 0, kind=kind)

    assert bench.read(1) == {}
    assert bench.read(4) == {"lobby": "in-use", "garage": "trespassing"}
    assert bench.told == [("GPUTrespass", "garage"), ("GPUTrespassedOn", "lobby")]
    assert bench.events[0]["message"].startswith(
        f'Container "app" has a process on GPU 0 ({GPU_0}), which was granted to another Pod. '
        "Likely route: [privileged] "
    )
    assert bench.events[0]["message"].endswith('remove "privileged: true", and recreate the Pod.')
    assert bench.gauge("trespassers") == {"GPU 0": 1, "GPU 1": 0}


def test_no_tenant_learns_of_another(bench, node, garage):
    node.run(garage, 0)
    node.run(None, 0)

    bench.read()

    heard = {each["involvedObject"]["name"]: json.dumps(each) for each in bench.events}
    public = bench.report.annotation() + heard["own"] + repr(bench.metrics.collect())
    assert not any(word in heard["garage"] for word in ("lobby", '"other"', "secret"))
    assert not any(word in heard["lobby"] for word in ("garage", "team", "secret", "privileged"))
    assert not any(word in public for word in ("lobby", "garage", "team", "secret", "transcoder"))


@pytest.mark.parametrize(
    ("fields", "route"),
    [
        ({"app": {"limits": GPU, "env": {NVD: "all"}}}, "[visible-devices]"),
        ({"app": {"env": {NVD: "0"}}}, "[visible-devices]"),
        ({"app": {"securityContext": PRIVILEGED}}, "[privileged]"),
        ({}, "[image-visible-devices]"),
        ({"volumes": [{"name": "dev", "hostPath": {"path": "/dev/nvidia0"}}]}, "[host-path]"),
        ({"metadata": {"annotations": {"cdi.k8s.io/x": "nvidia.com/gpu=0"}}}, "[device-annotation]"),
        ({"metadata": {"annotations": {"devices.gke.io/container.app": "x"}}}, "[device-annotation]"),
        ({"metadata": {"annotations": {"devices.gke.io/container.side": "x"}}}, "[image-visible-devices]"),
        ({"app": {"limits": GPU}, "others": [container("side", securityContext=PRIVILEGED)]}, "no route"),
    ],
)
def test_the_route_is_that_of_the_container_that_trespasses(bench, node, fields, route):
    node.run(bench.pod("p", devices(GPU_1), **fields), 0)

    bench.read()

    (event,) = bench.events
    assert "which this Pod was not granted" in event["message"]
    assert route in event["message"]


def test_each_route_is_a_rule():
    assert set(ROUTE_RULES) <= set(BY_ID)


def test_a_mig_device_is_its_own_grant(bench, node):
    node.show("ra")
    large, small = (bench.pod(f"on-{each}", devices(mig_uuid(1, each))) for each in (1, 3))
    node.run(large, 1, instance=1)
    node.run(large, 1, instance=3)
    node.run(small, 1, instance=3)

    assert bench.read() == {"on-1": "trespassing", "on-3": "in-use"}
    assert bench.report.pods[large["metadata"]["uid"]].gpus == ("GPU 1 MIG 3/0",)
    assert bench.told == [("GPUTrespass", "on-1"), ("GPUTrespassedOn", "on-3")]


def test_a_trespass_ends_after_two_readings_and_a_quick_return_is_not_told_again(bench, node, garage):
    pid = node.run(garage, 0)
    bench.read()

    node.end(pid)
    assert bench.read(1)["garage"] == "trespassing"
    assert bench.read(1)["garage"] == "not-yet-used"
    pid = node.run(garage, 0)
    assert bench.read()["garage"] == "trespassing"
    assert len(bench.events) == 2

    node.end(pid)
    bench.now += 600
    bench.read()
    node.run(garage, 0)
    bench.read()
    assert len(bench.events) == 4


def test_an_event_that_could_not_be_written_is_tried_again(bench, node, garage):
    node.run(garage, 0)
    bench.refusal = ApiError(0, "no answer")
    bench.read()

    bench.refusal = None
    bench.read(1)

    assert bench.told == [("GPUTrespass", "garage"), ("GPUTrespassedOn", "lobby")]


@pytest.mark.parametrize("cgroup", ["0::/user.slice\n", f"0::/../../system.slice/docker-{'a' * 64}.scope\n"])
def test_a_process_outside_any_pod_is_told_to_the_node_if_the_card_is_granted(bench, node, cgroup):
    bench.pod("p", devices(GPU_0))
    pid = node.run(None, 0, cgroup=cgroup)
    node.run(None, 1, cgroup=cgroup)

    bench.read()

    assert bench.told == [("GPUUsedOutsidePods", "own")]
    assert bench.events[0]["message"].startswith(f"Process {pid} belongs to no Pod, but runs on GPU 0")
    assert (bench.report.outside, bench.gauge("outsiders")) == (["GPU 0"], {"GPU 0": 1, "GPU 1": 0})


def test_a_grant_is_idle_from_its_last_process_on(bench, node):
    pod = bench.pod("p", devices(GPU_0))
    assert bench.read() == {"p": "not-yet-used"}
    pid = node.run(pod, 0)
    assert bench.read() == {"p": "in-use"}

    node.end(pid)
    assert bench.read(6) == {"p": "in-use"}
    bench.read(1)
    assert list(bench.report.pods.values()) == [PodUse("idle", ("GPU 0",), "2027-01-15T08:00:30Z")]
    assert bench.gauge("idle_seconds") == {"GPU 0": 70, "GPU 1": 0}
    assert bench.gauge("grants") == {"in-use": 0, "idle": 1, "not-yet-used": 0, "unknown": 0}
    assert bench.events == []

    node.run(pod, 0)
    assert bench.read() == {"p": "in-use"}


def test_a_pod_that_uses_one_of_its_gpus_is_partly_idle(bench, node):
    node.run(bench.pod("p", devices(GPU_0, GPU_1)), 0)

    bench.read(8)

    assert list(bench.report.pods.values()) == [PodUse("partly-idle", ("GPU 1",), "2027-01-15T08:00:00Z")]


def test_another_pods_process_does_not_keep_a_grant_in_use(bench, node):
    bench.pod("quiet", devices(f"{GPU_0}::0"))
    node.run(bench.pod("busy", devices(f"{GPU_0}::1")), 0)

    assert bench.read(8) == {"quiet": "idle", "busy": "in-use"}
