"""The commands of docs/rollout.md as they are written, against the chart and the real scheduler."""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.support.builders import GPU, PRIVILEGED, container, gpu_pod, node, pod, workload
from tests.support.chart import ROOT, Release
from tests.support.custom_kinds import crd, custom
from webhook.cli.main import main
from webhook.model.pod.status import scheduler_message
from webhook.tools.demo.processes import wait_until
from webhook.tools.demo.tools import tool

pytestmark = pytest.mark.usefixtures("controllers", "scheduler")

HOME = "gpu-system"
TODAY = datetime.now(UTC).date()
DAYS_LEFT = {"gone": -1, "soon": 14, "later": 16}
EXEMPTIONS = [
    {"name": "monitors", "namespaces": ["test-*"], "rules": ["host-pid"]},
    {"name": "elsewhere", "namespaces": ["other"], "expires": "2020-01-01"},
    *({"name": name, "users": ["a"], "expires": str(TODAY + timedelta(n))} for name, n in DAYS_LEFT.items()),
]
MISSPELT = container(limits={"nvidia.com/GPU": "1"})


def snippet(heading, index=0, page="rollout.md"):
    section = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[index]


@pytest.fixture(scope="module")
def release(plane):
    with Release(plane, {"policy": {"exemptions": EXEMPTIONS}}, namespace=HOME) as installed:
        installed.start_replica()
        installed.wait_until_serving()
        yield installed


@pytest.fixture
def team(namespace, release, fleet):
    fleet([node("gpu", offers={"nvidia.com/gpu": "8"})])
    return namespace(None)


@pytest.fixture
def shell(plane, team):
    """Runs a snippet in the test's namespace, until a line fails."""
    folders = [Path(sys.executable).parent, tool("kubectl").parent, os.environ["PATH"]]

    def run(text, stdin="", status=0):
        result = subprocess.run(
            ["sh", "-ec", text.replace("video", team)],
            cwd=ROOT,
            env=plane.environment() | {"PATH": os.pathsep.join(map(str, folders))},
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def audit(plane, team, capsys):
    def run(*arguments):
        status = main(["audit", f"--kubeconfig={plane.kubeconfig}", "-n", team, *arguments])
        out = capsys.readouterr().out
        return json.loads(out) if "json" in arguments else (status, " ".join(out.split()))

    return run


def pods(plane, team):
    return plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"]


def wait_for_injection(plane, team, *, wanted):
    """Until the API server and the replica have seen the namespace's label and the node's taint."""

    def is_injected():
        admitted = plane.api.submit(gpu_pod(), team, dry_run=True).json()
        return "nvidia.com/gpu" in str(admitted["spec"]["tolerations"])

    wait_until(lambda: is_injected() == wanted, "the label to count")


def wait_for_placed(plane, team, *, privileged):
    def placed():
        return ["privileged" in str(each["spec"]) for each in pods(plane, team) if "nodeName" in each["spec"]]

    wait_until(lambda: privileged in placed(), "the Pod to be placed")


def scheduled(plane, team, sent):
    """Its node, or the scheduler's reason."""
    plane.api.create(sent, team)

    def answer():
        stored = plane.api.get(plane.api.path_of(sent, team))
        return stored["spec"].get("nodeName") or scheduler_message(stored)

    return wait_until(answer, "the scheduler")


def test_there_and_back_again(plane, team, namespace, shell, audit):
    other, typo = namespace(None), pod(MISSPELT, name="typo")
    for each in (team, other):
        plane.api.create(workload(gpu_pod(securityContext=PRIVILEGED), name="streams"), each)
        wait_for_placed(plane, each, privileged=True)
    plane.api.create(workload(gpu_pod(), "CronJob", "nightly"), team)
    plane.api.create(typo, team)
    gate, restart = re.split("(?<=--overwrite)\n", snippet("3. Enforce"))

    assert "[privileged]" in shell(snippet("1. Audit"), status=1)
    shell(snippet("2. Warn"))
    shell(gate, status=1)
    status, said = audit()
    assert (status, "In warn mode" in said, "preview with --mode enforce" in said) == (0, True, True)

    plane.api.delete(plane.api.path_of(typo, team))
    shell(snippet("Only GPU Pods on GPU nodes"))
    shell(gate)
    wait_for_injection(plane, team, wanted=True)
    shell(restart)
    wait_for_placed(plane, team, privileged=False)
    assert "Deployment/streams (1 of 2 Pods): fix [privileged]" in audit()[1]
    shell(snippet("4. Strict"))

    said = shell(snippet("The way back"))
    for name in ("CronJob/nightly", "Deployment/streams"):
        assert f"{team} {name}: node-selector, runtime-class, tolerations\n" in said
    assert "stays Pending" in audit()[1]
    patch, label = re.split("\n(?=kubectl label)", snippet("The way back", 1))
    shell(patch)
    shell(label)
    wait_for_injection(plane, team, wanted=False)
    assert "untolerated taint" in scheduled(plane, team, pod(container(limits=GPU), name="waits"))
    template = plane.api.get(f"/apis/apps/v1/namespaces/{team}/deployments/streams")["spec"]["template"]
    assert scheduled(plane, team, pod(name="patched", **template["spec"])) == "gpu"
    assert ["privileged" in str(each["spec"]) for each in pods(plane, other)] == [True]


def test_the_caps_and_the_taint_hold(plane, team, shell):
    plane.add_node(node("cpu", {"nvidia.com/gpu.present": "false"}, offers={}))
    plane.create_namespace(team, "enforce")
    for heading in ("GPUs for one Pod", "GPUs for a namespace", "Only GPU Pods on GPU nodes"):
        shell(snippet(heading))
    wait_until(lambda: plane.api.get(f"/api/v1/namespaces/{team}/resourcequotas/gpus")["status"], "the quota")
    wait_for_injection(plane, team, wanted=True)

    def asking(name, *counts):
        asks = [container(f"c{index}", {"nvidia.com/gpu": str(count)}) for index, count in enumerate(counts)]
        return pod(*asks, container("sidecar"), name=name)

    assert "maximum nvidia.com/gpu usage per Pod is 2" in plane.api.submit(asking("big", 2, 1), team).message
    assert scheduled(plane, team, asking("first", 2)) == "gpu"
    assert "exceeded quota" in plane.api.submit(asking("second", 2), team).message
    assert scheduled(plane, team, asking("small", 1)) == "gpu"
    assert plane.api.submit(asking("plain"), team, dry_run=True).warnings == []
    assert scheduled(plane, team, asking("plain")) == "cpu"
    intruder = pod(container(), name="intruder", nodeSelector={"kubernetes.io/hostname": "gpu"})
    assert "untolerated taint" in scheduled(plane, team, intruder)


def test_a_limit_range_needs_its_default_of_zero(plane, namespace):
    def tried(kind):
        team, limits = namespace(None), [{"type": kind, "max": {"nvidia.com/gpu": "2"}}]
        plane.api.create(custom("v1", "LimitRange", limits=limits), team)
        return plane.api.submit(pod(container()), team, dry_run=True)

    assert "No limit is specified" in tried("Pod").message
    assert tried("Container").json()["spec"]["containers"][0]["resources"]["limits"] == {
        "nvidia.com/gpu": "2"
    }


def test_the_log_says_what_was_done_to_whom(plane, team, release, shell):
    plane.create_namespace(team, "enforce")
    probe = gpu_pod(securityContext=PRIVILEGED)
    wait_until(lambda: plane.api.submit(probe, team, dry_run=True).warnings, "the label to count")
    app = container(limits=GPU, securityContext=PRIVILEGED, env={"TOKEN": "hunter2"}, args=["--key=hunter2"])
    plane.api.create(workload(pod(app, hostPID=True), "ReplicaSet", "streams"), team)
    wait_until(lambda: pods(plane, team), "the Pod")
    plane.api.submit(pod(MISSPELT, name="last"), team)
    process = release.replicas[0].process
    wait_until(lambda: '"name":"last"' in process.log(), "the log")

    log = process.log()
    changed = shell(snippet("Logs", page="operations.md").partition("|\n")[2], stdin=log)

    lines = {
        each["name"]: each for each in map(json.loads, log.splitlines()) if each.get("namespace") == team
    }
    (row,) = changed.splitlines()
    assert row.split("\t")[1:4] == ["streams-", "ReplicaSet/streams", "admin"]
    assert {"privileged", "runtime-class"} <= set(row.split("\t")[4].split(","))
    assert (lines["streams-"]["mode"], lines["streams-"]["exemptions"]) == ("enforce", ["monitors"])
    assert [lines["last"][key] for key in ("result", "controller", "repairs")] == ["denied", "", []]
    assert "gpu-name" in lines["last"]["rules"]
    assert "hunter2" not in log


def test_sound_pods_pass_and_a_report_too_large_for_one_apply_is_split(plane, team, shell):
    definition = crd(custom("wgpolicyk8s.io/v1alpha2", "PolicyReport"))
    plane.api.create(definition)
    reports = f"/apis/wgpolicyk8s.io/v1alpha2/namespaces/{team}/policyreports"
    # With few Pods, many findings and long names make it large.
    faulty = [MISSPELT | {"name": f"c{index}"} for index in range(50)]
    for index in range(10):
        plane.api.create(pod(container(limits=GPU), name=f"sound-{index}", nodeName="gpu"), team)
        plane.api.create(pod(*faulty, name=str(index).ljust(253, "x")), team)
    try:
        wait_until(lambda: plane.api.answers(reports), "the CRD")
        shell(snippet("As a PolicyReport"))
        stored = plane.api.get(reports)["items"]
    finally:
        plane.api.delete(plane.api.path_of(definition))

    assert [each["metadata"]["name"] for each in stored] == ["gpu-warden", "gpu-warden-2"]
    assert len(json.dumps([each["results"] for each in stored])) > 256 * 1024
    assert [sum(each["summary"][word] for each in stored) for word in ("pass", "warn", "fail")] == [
        10,
        0,
        500,
    ]


def test_the_installed_policy_counts_in_each_of_its_forms_and_after_the_off_switch(
    plane, team, release, shell, audit, tmp_path
):
    plane.api.create(pod(container(limits=GPU), hostPID=True), team)
    forms = {
        "values": yaml.safe_dump(release.values),
        "got": plane.helm("get", "values", "gpu-warden", "-n", HOME).stdout,
        "config-map": plane.kubectl("-n", HOME, "get", "configmap", "gpu-warden", "-o", "yaml").stdout,
        "bare": "apiVersion: gpu-warden.io/v1",
    }
    for name, text in forms.items():
        (tmp_path / name).write_text(text)

    statuses = [audit("--mode=strict", f"--policy={tmp_path / name}")[0] for name in forms]
    shell(snippet("The off switch", page="operations.md"))
    try:
        status, said = audit("--mode=strict")
        expiring = audit("-o", "json")["expiringExemptions"]
    finally:
        release.upgrade()
        release.wait_until_serving()

    assert (statuses, status) == ([0, 0, 0, 1], 0)
    assert f"installed one, {HOME}/gpu-warden. gpu-warden is switched off" in said
    assert f"Exemption gone expired after {TODAY - timedelta(1)}" in said
    assert f"days, on {TODAY + timedelta(14)} (UTC)" in said
    assert [(each["name"], each["expired"]) for each in expiring] == [("gone", True), ("soon", False)]
