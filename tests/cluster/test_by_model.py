"""`top --by model` and `capacity --by model` on a real API server."""

import json
import re

from tests.support.builders import GPU, container, node, pod
from webhook.analysis.inventory.agent_report import USAGE, NodeReport, PodUse, UseState
from webhook.cli.main import main

H100 = {"nvidia.com/gpu.product": "NVIDIA-H100"}
EIGHT, MIG = {"nvidia.com/gpu": "8"}, "nvidia.com/mig-1g.10gb"


def test_one_command_says_how_many_are_free_and_who_holds_idle_ones(plane, namespace, fleet, capsys):
    team = namespace(None)
    fleet(
        [
            node("h1", H100 | {f"{MIG}.product": "NVIDIA-H100-MIG-1g.10gb"}, EIGHT | {MIG: "7"}),
            node("h2", H100, EIGHT) | {"spec": {"unschedulable": True}},
            node("l4", {"cloud.google.com/gke-accelerator": "nvidia-l4"}),
            node("plain"),
        ]
    )
    both = pod(container(limits=GPU), container("slice", {MIG: "2"}), name="both", nodeName="h1")
    uid = plane.api.create(both, team)["metadata"]["uid"]
    for name, place in (("other", "h2"), ("nameless", "plain"), ("waits", None)):
        plane.api.create(pod(container(limits=GPU), name=name, nodeName=place), team)
    report = NodeReport(pods={uid: PodUse(UseState.IDLE, ("GPU 0",), "2020-01-01T00:00:00Z")})
    plane.api.patch("/api/v1/nodes/h1", {"metadata": {"annotations": {USAGE: report.annotation()}}})

    def run(*arguments):
        assert main([*arguments, "--by=model", f"--kubeconfig={plane.kubeconfig}"]) == 0
        return capsys.readouterr().out

    def rows(*arguments):
        return re.sub("   +", " | ", re.sub(r"\b\d+s\b", "AGE", run(*arguments))).splitlines()

    models = [
        "MODEL | RESOURCE | NODES | TOTAL | USED | FREE | NOTES",
        "NVIDIA-H100 | nvidia.com/gpu | 2 | 16 | 2 | 14 | cordoned on 1 node",
        f"NVIDIA-H100-MIG-1g.10gb | {MIG} | 1 | 7 | 2 | 5 | -",
        "nvidia-l4 | nvidia.com/gpu | 1 | 1 | 0 | 1 | -",
        "(unknown) | nvidia.com/gpu | 1 | 1 | 1 | 0 | -",
    ]
    assert rows("capacity") == models
    assert rows("top", "-n", team) == [
        *models,
        "",
        "MODEL | NAME | PODS | HOLDS | WAITS-FOR | SINCE | STATE",
        "NVIDIA-H100 | pod/both | 1 | nvidia.com/gpu=1 | - | AGE | 1 idle",
        "NVIDIA-H100 | pod/other | 1 | nvidia.com/gpu=1 | - | AGE | -",
        f"NVIDIA-H100-MIG-1g.10gb | pod/both | 1 | {MIG}=2 | - | AGE | 1 idle",
        "(unknown) | pod/nameless | 1 | nvidia.com/gpu=1 | - | AGE | -",
        "- | pod/waits | 1 | - | nvidia.com/gpu=1 | AGE | 1 waiting",
    ]
    top, capacity = (json.loads(run(command, "-o", "json")) for command in ("top", "capacity"))
    assert top["models"] == capacity["items"]
