"""The README's own text, run against the chart. A kubelet's part is left to tests/kubelet."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.builders import PRIVILEGED, gpu_pod, node
from tests.support.chart import ROOT, Release
from webhook.tools.demo.processes import wait_until
from webhook.tools.demo.tools import tool

README = (ROOT / "README.md").read_text()


def run(plane, *command):
    folders = [Path(sys.executable).parent, tool("kubectl").parent, os.environ["PATH"]]
    env = plane.environment() | {
        "KUBECONFIG": str(plane.kubeconfig),
        "PATH": os.pathsep.join(map(str, folders)),
    }
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_python_example_prints_denials_and_warnings(plane, webhook, namespace):
    team, example = namespace(), re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
    calls = [
        f"create({team!r}, {each!r})"
        for each in (gpu_pod(limits={"gpu": "1"}), gpu_pod(securityContext=PRIVILEGED))
    ]

    denied, warned = run(plane, sys.executable, "-c", "\n".join([example, *calls])).splitlines()

    assert re.match(r'denied: .*\[gpu-name\].*write "nvidia.com/gpu"', denied)
    assert re.match(r"warnings: .*\[privileged\]", warned)


def test_the_walk_ends_with_two_unprivileged_pods(private_plane):
    plane = private_plane(controllers=True)
    plane.add_node(node(offers={"nvidia.com/gpu": "2"}))

    def step(words):
        return run(
            plane, "sh", "-c", re.search(rf"^   ((kubectl|gpu-warden) .*{words}.*)", README, re.MULTILINE)[1]
        )

    def privileged():
        pods = plane.api.get("/api/v1/namespaces/video/pods")["items"]
        return ["privileged" in json.dumps(each["spec"]) for each in pods]

    with Release(plane) as release:
        release.start_replica()
        release.wait_until_serving()
        step("create namespace")
        step("apply")
        wait_until(lambda: privileged() == [True, True], "two privileged Pods")
        assert "[privileged]" in step("-n video$")
        step("label")
        probe = gpu_pod(securityContext=PRIVILEGED)
        wait_until(lambda: plane.api.submit(probe, "video", dry_run=True).warnings, "the label to count")
        step("rollout restart")

        wait_until(lambda: privileged() == [False, False], "two repaired Pods")
