"""The agent's memory and CPU on a full node: `python -m tests.benchmarks.agent [SECONDS]`."""

import os
import sys
import time
from pathlib import Path

from tests.support import builders
from tests.support.control_plane import ControlPlane
from tests.support.gpu_node import GpuNode, devices, running_status
from tests.support.nvml.driver import gpu_uuid
from webhook.analysis.inventory.agent_report import USAGE
from webhook.tools.demo.processes import free_port

GPUS, PODS, PROCESSES = 8, 110, 200


def fill(plane, node):
    """Every Pod has a turn on a GPU. One of them also trespasses, so that the rules run."""
    pods = []
    env = {f"SETTING_{number}": "x" * 40 for number in range(30)}
    for number in range(PODS):
        app = builders.container(limits=builders.GPU, env=env, securityContext=builders.PRIVILEGED)
        pod = plane.api.create(builders.pod(app, name=f"app-{number}", nodeName="own"), "team")
        plane.api.patch(f"{plane.api.path_of(pod)}/status", {"status": running_status(pod)})
        node.kubelet.grant(pod, devices(f"{gpu_uuid(number % GPUS)}::{number}"))
        pods.append(pod)
    node.run(pods[0], 1)
    for number in range(PROCESSES - 1):
        node.run(pods[number % PODS], number % PODS % GPUS)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main(seconds):
    with ControlPlane() as plane, GpuNode("r" * GPUS) as node:
        plane.set_nodes([builders.node("own")])
        plane.create_namespace("team")
        fill(plane, node)
        local = [f"--host-root={node.root}", f"--proc={node.proc}", "--metrics-address=127.0.0.1"]
        command = [sys.executable, "-m", "webhook", "agent", "--node=own", f"--metrics-port={free_port()}"]
        agent = plane.supervisor.spawn("agent", [*command, *local], plane.environment() | node.driver.env)
        agent.wait_until(
            lambda: USAGE in plane.api.get("/api/v1/nodes/own")["metadata"].get("annotations", {})
        )
        assert "GPUTrespass" in agent.log(), agent.log()
        pid = agent.popen.pid
        before = cpu_seconds(pid)
        time.sleep(seconds)
        share = (cpu_seconds(pid) - before) / seconds
        print(f"{GPUS} GPUs, {PODS} Pods, {PROCESSES} processes, {seconds} s")
        print(f"peak resident memory: {peak_mebibytes(pid):.1f} MiB; CPU: {share:.2%} of a core")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 120)
