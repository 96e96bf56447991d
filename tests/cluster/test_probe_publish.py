"""`gpu-warden probe --publish` keeps its Node's annotation true."""

import json
import sys

import pytest

from tests.support.nvml.driver import SimulatedDriver, gpu_uuid
from webhook.tools.demo.processes import wait_until

ANNOTATION = "gpu-warden.io/gpus"
NODE = {"metadata": {"name": "worker", "annotations": {"other": "kept"}}}


@pytest.fixture
def driver(tmp_path):
    simulated = SimulatedDriver(tmp_path)
    simulated.show("ra")
    return simulated


@pytest.fixture
def publisher(plane, driver, tmp_path):
    command = [sys.executable, "-m", "webhook", "probe", "--publish", "--node=worker", "--interval=0.05"]
    process = plane.supervisor.spawn(tmp_path.name, command, plane.environment() | driver.env)
    yield process
    process.kill()


def annotations(plane):
    return plane.api.get("/api/v1/nodes/worker")["metadata"]["annotations"]


def published(plane):
    return [gpu["uuid"] for gpu in json.loads(annotations(plane).get(ANNOTATION, "{}")).get("gpus", [])]


def test_the_annotation_follows_the_driver(plane, fleet, driver, publisher):
    fleet([NODE])
    wait_until(lambda: published(plane) == [gpu_uuid(0), gpu_uuid(1)], "both GPUs")

    driver.show("la")
    wait_until(lambda: published(plane) == [gpu_uuid(1)], "the lost GPU to go")

    driver.show("9")
    wait_until(lambda: annotations(plane) == {"other": "kept"}, "the annotation to go with the driver")

    assert publisher.log().count("GPU 0 cannot be read") == 1


def test_it_restores_a_new_node_and_exits_after_a_driver_upgrade(plane, fleet, driver, publisher):
    for _ in range(2):
        fleet([])
        fleet([NODE])
        wait_until(lambda: published(plane), "the annotation")

    driver.show("18")

    assert publisher.popen.wait(60) == 2
    assert publisher.log().splitlines()[-1].startswith("gpu-warden: exiting, so that the kubelet starts")
    assert annotations(plane) == {"other": "kept"}


def test_it_outlasts_a_refusal_and_ends_cleanly(plane, fleet, publisher):
    publisher.wait_until(lambda: 'nodes "worker" not found' in publisher.log())

    fleet([NODE])
    wait_until(lambda: published(plane), "the annotation")
    publisher.popen.terminate()

    assert publisher.popen.wait(60) == 0
    assert "Traceback" not in publisher.log()
