"""The demo's examples, and the two ways to put one before the webhook."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import yaml

from webhook.model.pod.model import Json
from webhook.tools.demo.control_plane import ControlPlane
from webhook.tools.demo.processes import SandboxError, wait_until

EXAMPLES = Path(__file__).with_name("examples")
FLEET = Path(__file__).with_name("fleet.yaml")


class Example(NamedTuple):
    file: Path
    title: str
    config_maps: list[Json]
    workload: Json


class ExampleOutcome(NamedTuple):
    admitted: Json | None
    """The workload as it came out; None if it was denied."""
    messages: list[str]
    placement: str = ""


def examples() -> list[Example]:
    """Each file has its title in a first comment, then any ConfigMaps, then one workload."""
    found = []
    for file in sorted(EXAMPLES.glob("*.yaml")):
        text = file.read_text()
        *config_maps, workload = yaml.safe_load_all(text)
        found.append(Example(file, text.partition("\n")[0].removeprefix("# "), config_maps, workload))
    return found


def nodes() -> list[Json]:
    return list(yaml.safe_load(FLEET.read_text())["items"])


def through_api_server(plane: ControlPlane, namespace: str, example: Example) -> ExampleOutcome:
    for config_map in example.config_maps:
        plane.api.create(config_map, namespace)
    response = plane.api.submit(example.workload, namespace)
    _, denied, reasons = response.message.partition("denied the request:")
    if denied:
        return ExampleOutcome(None, _findings_in(reasons))
    admitted = response.json()
    is_pod = admitted["kind"] == "Pod"
    return ExampleOutcome(admitted, response.warnings, _placement(plane, admitted) if is_pod else "")


def _findings_in(denial: str) -> list[str]:
    return [line[line.index("[") :] for line in denial.splitlines() if "[" in line]


def _placement(plane: ControlPlane, pod: Json) -> str:
    def decided() -> Json | None:
        current = plane.api.get(plane.api.path_of(pod))
        return current if current["status"].get("conditions") else None

    node = wait_until(decided, "the scheduler")["spec"].get("nodeName")
    return f"scheduled on {node}" if node else "left Pending by the scheduler"


def through_check(policy: str | None, example: Example) -> ExampleOutcome:
    command = [sys.executable, "-m", "webhook", "check", str(example.file), f"--nodes={FLEET}", "-o", "json"]
    command += [] if policy is None else ["--policy=-"]
    run = subprocess.run(command, input=policy, capture_output=True, encoding="utf-8", check=False)
    if not run.stdout or run.returncode > 1:
        raise SandboxError(f"`gpu-warden check` failed on {example.file}:").with_details(run.stderr)
    (result,) = json.loads(run.stdout)["results"]
    shown = [each for each in result["findings"] if result["allowed"] or each["severity"] == "deny"]
    return ExampleOutcome(
        result["object"] if result["allowed"] else None, [each["message"] for each in shown]
    )
