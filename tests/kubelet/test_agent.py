"""The agent, on the real PodResources socket and real cgroups."""

import json
import subprocess
import sys
from datetime import datetime

from tests.kubelet.guest import NODE, PATIENCE
from tests.kubelet.workloads import ONE_GPU, Namespace, container, idle_pod
from tests.support.nvml.driver import gpu_uuid
from webhook.analysis.inventory.agent_report import USAGE, read_report
from webhook.tools.demo.processes import wait_until

# Like an app whose config says GPU 0, it opens the first one that it sees.
USE_FIRST_GPU = 'set -- /dev/nvidia[0-9]; exec sleep 100000 3<>"$1"'
NAMES = ("lobby", "garage")


def stream(name):
    app = container(resources=ONE_GPU, securityContext={"privileged": True})
    return idle_pod(name, app | {"command": ["sh", "-c", USE_FIRST_GPU]})


def granted(space, name):
    return space.environment(name)["NVIDIA_VISIBLE_DEVICES"]


def agent_events(space):
    """By reason, for the Pods that exist now."""
    uids = {each["metadata"]["uid"] for each in space.pods()}
    events = space.plane.api.get(f"/api/v1/namespaces/{space.name}/events")["items"]
    return sorted(
        (
            each
            for each in events
            if each["source"].get("component") == "gpu-warden-agent" and each["involvedObject"]["uid"] in uids
        ),
        key=lambda each: each["reason"],
    )


def reported_states(space):
    annotations = space.plane.api.get(f"/api/v1/nodes/{NODE}")["metadata"]["annotations"]
    report = read_report(annotations.get(USAGE, ""))
    uses = [report and report.pods.get(each["metadata"]["uid"]) for each in space.pods()]
    return [use and use.state for use in uses]


def top(space):
    command = [sys.executable, "-m", "webhook", "top", "-n", space.name, "-o", "json"]
    run = subprocess.run(command, env=space.plane.environment(), capture_output=True, check=True)
    found = json.loads(run.stdout)
    assert found["warnings"] == []
    return {row["name"]: (row["holds"], row["state"]) for row in found["items"]}


def test_a_trespass_is_reported_and_ends_with_the_label(plane, namespace):
    agents = Namespace(plane, "gpu-warden-agent")
    (agent,) = (each["metadata"]["name"] for each in agents.pods())
    wait_until(lambda: "can all be read" in agents.kubectl("logs", agent), "the agent to see", PATIENCE)
    space = namespace("streams", None)

    space.run(*map(stream, NAMES))

    holder, trespasser = sorted(NAMES, key=lambda name: granted(space, name))
    assert granted(space, holder) == gpu_uuid(0)
    wait_until(lambda: len(agent_events(space)) >= 2, "the Events", 300)
    trespass, notice = agent_events(space)
    assert (trespass["reason"], trespass["involvedObject"]["name"]) == ("GPUTrespass", trespasser)
    assert "GPU 0" in trespass["message"]
    assert "[privileged]" in trespass["message"]
    assert (notice["reason"], notice["involvedObject"]["name"]) == ("GPUTrespassedOn", holder)
    started = space.pod(trespasser)["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
    delay = datetime.fromisoformat(trespass["firstTimestamp"]) - datetime.fromisoformat(started)
    print(f"The Event came {delay.seconds} s after the container started: {trespass['message']}")
    wait_until(lambda: "trespassing" in reported_states(space), "the Node's annotation")
    assert top(space)[trespasser][1] == "trespassing"

    plane.kubectl("label", "namespace", space.name, "gpu-warden.io/mode=enforce")
    space.remove_pods()
    space.run(*map(stream, NAMES))

    wait_until(lambda: reported_states(space) == ["in-use"] * 2, "both GPUs to be in use", 300)
    assert agent_events(space) == []
    assert top(space) == dict.fromkeys(NAMES, ({"nvidia.com/gpu": 1}, "in-use"))
    assert {granted(space, name) for name in NAMES} == {gpu_uuid(0), gpu_uuid(1)}

    status = agents.shell(agent, "cat /proc/self/status", "agent")
    assert "CapBnd:\t0000000000000000" in status
    assert delay.total_seconds() <= 30, agents.kubectl("logs", agent)
