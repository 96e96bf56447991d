"""The example under deploy/ starts a Pod for each free GPU, and waits for the next."""

import sys
from pathlib import Path

import pytest

from tests.support.fleets import GPU, gpu_node, pod_asking
from webhook.tools.demo.processes import wait_until

EXAMPLE = Path(__file__).parents[2] / "deploy" / "examples" / "stream_per_gpu.py"


@pytest.mark.usefixtures("scheduler", "webhook")
def test_it_fills_the_free_gpus_and_waits_for_one_more(plane, fleet, namespace):
    fleet([gpu_node("a", 3, taints=[f"{GPU}:NoSchedule"]), gpu_node("cordoned", 8, unschedulable=True)])
    team = namespace()
    holder = plane.api.create(pod_asking(name="holder", nodeName="a"), team)
    command = [sys.executable, EXAMPLE, f"--namespace={team}", "--image=example.com/stream:1", "--poll=0.1"]

    def streams():
        pods = plane.api.get(f"/api/v1/namespaces/{team}/pods?labelSelector=app%3Dstream")["items"]
        return {each["spec"]["containers"][0]["args"][0]: each["spec"].get("nodeName") for each in pods}

    example = plane.supervisor.spawn(
        f"example-{team}", [*command, "one", "two", "three"], plane.environment()
    )
    try:
        example.wait_until(lambda: "no GPU is free for three" in example.log())
        assert streams().keys() == {"one", "two"}

        plane.api.delete(plane.api.path_of(holder))

        assert example.popen.wait(60) == 0
        wait_until(lambda: streams() == dict.fromkeys(("one", "two", "three"), "a"), "all three to be placed")
    finally:
        example.kill()
