"""Allowances, behind the chart's own entries and on the real scheduler. GPU_WARDEN_PODS sets the Pods."""

import json
import os
from collections import Counter
from random import Random

import pytest

from tests.support.chart import Release, waits, with_mark
from tests.support.fleets import GPU, affinity, discovered, node, pod_asking
from webhook.cli.main import main
from webhook.model.pod.status import scheduler_message
from webhook.tools.demo.processes import wait_until

PODS = int(os.environ.get("GPU_WARDEN_PODS", "80"))
PRODUCT, GKE, HOST = "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator", "kubernetes.io/hostname"
NODES = [
    node("t4", {GPU: 2}, discovered("Tesla-T4", count=2) | {"zone": "a"}),
    node("t4-gke", {GPU: 1}, {GKE: "nvidia-tesla-t4", "zone": "b"}),
    node("a100", {GPU: 4}, discovered("NVIDIA-A100-SXM4-80GB", count=4) | {"zone": "b"}),
    node("h100", {GPU: 8}, discovered("NVIDIA-H100-80GB-HBM3", count=8) | {"zone": "a"}),
    node("unknown", {GPU: 8}, {"zone": "c"}),
]
MAY_USE = {"interns": {"t4", "t4-gke"}, "course-1": {"t4", "t4-gke", "a100"}}
ALLOWANCES = [
    {"namespaces": ["interns", "course-*"], "models": ["t4"]},
    {"namespaces": ["course-?"], "models": ["T4", "A100"]},
    {"namespaces": ["course-staff"], "models": ["*"]},
]
TWIN = "no-allowance"
VALUES = {
    PRODUCT: ["Tesla-T4", "NVIDIA-A100-SXM4-80GB", "NVIDIA-H100-80GB-HBM3"],
    GKE: ["nvidia-tesla-t4", "nvidia-h100-80gb"],
    HOST: [each["metadata"]["name"] for each in NODES],
    "zone": ["a", "b", "c"],
}
GATE = [{"name": "example.com/queue"}]


@pytest.fixture(scope="module", autouse=True)
def release(plane, scheduler):
    plane.set_nodes(NODES)
    names = [*MAY_USE, "course-staff", TWIN]
    for name, mode in zip(names, ("enforce", "strict", "enforce", None), strict=True):
        plane.create_namespace(name, mode)
    with Release(plane, {"policy": {"allowances": ALLOWANCES}}) as installed:
        installed.start_replica()
        installed.wait_until_serving()
        yield installed
    for name in names:
        plane.api.delete(f"/api/v1/namespaces/{name}/pods")
    plane.set_nodes([])


def random_requirement(rng):
    key, operator = rng.choice(list(VALUES)), rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    values = ",".join(rng.sample(VALUES[key], rng.randint(1, 2))) if operator.endswith("In") else ""
    return f"{key} {operator} {values}"


def random_selector(rng):
    key = rng.choice(list(VALUES))
    return {key: rng.choice(VALUES[key])}


def random_pod(rng):
    terms = [[random_requirement(rng) for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(1, 2))]
    if rng.random() < 0.12:
        return pod_asking(nodeName=rng.choice(VALUES[HOST]))
    choices = {"nodeSelector": random_selector(rng), "affinity": affinity(*terms), "schedulingGates": GATE}
    fields = {key: value for key, value in choices.items() if rng.random() < 0.4}
    return pod_asking({GPU: rng.choice([1, 1, 1, 2, 4, 8])}, **fields)


def placed(plane, created, update):
    """The node that it gets once the update has lifted its gate, or "waits"."""
    path = plane.api.path_of(created)
    try:
        if created["spec"].get("schedulingGates"):
            plane.api.request("PATCH", path, {"spec": update}, "application/merge-patch+json")
            plane.api.patch(path, {"spec": {"schedulingGates": None}})

        def outcome():
            stored = plane.api.get(path)
            is_refused = "nodes are available" in scheduler_message(stored)
            return stored["spec"].get("nodeName") or (is_refused and "waits")

        return wait_until(outcome, "the scheduler")
    finally:
        plane.api.delete(path)


def runs_on_one_of(plane, manifest, update, hosts):
    """The scheduler's own word, in a namespace that the webhook does not see."""
    if name := manifest["spec"].get("nodeName"):
        return name in hosts
    held = json.loads(json.dumps(manifest))
    required = held["spec"].setdefault("affinity", affinity([]))["nodeAffinity"]
    for term in required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]:
        term["matchExpressions"].append({"key": HOST, "operator": "In", "values": sorted(hosts)})
    return placed(plane, plane.api.create(held, TWIN), update) in hosts


@pytest.mark.timeout(300 + PODS)
def test_no_pod_lands_on_another_model_and_none_that_could_run_is_denied(plane):
    tally = Counter()
    for seed in range(PODS):
        rng = Random(seed)
        team, manifest = rng.choice(list(MAY_USE)), random_pod(rng)
        # Kubernetes lets a gated Pod's selector grow, and refuses the second.
        update = rng.choice([{}, {"nodeSelector": random_selector(rng)}, {"affinity": None}])

        answer = plane.api.submit(manifest, team)

        if not answer.ok:
            assert "[gpu-allowance]" in answer.message, (seed, answer.message)
            assert not runs_on_one_of(plane, manifest, {}, MAY_USE[team]), (seed, answer.message)
            tally["denied"] += 1
        elif (host := placed(plane, answer.body, update)) != "waits":
            assert host in MAY_USE[team], (seed, host)
            tally["placed"] += 1
        else:
            kept = update if "nodeSelector" in update else {}
            if runs_on_one_of(plane, manifest, kept, MAY_USE[team]):  # it had yet to see the last Pod go
                assert placed(plane, plane.api.create(manifest, team), update) in MAY_USE[team], seed
            tally["waits"] += 1
    print(dict(tally))
    assert min(tally["denied"], tally["placed"]) > PODS / 6


def test_the_same_file_can_be_applied_twice(plane):
    manifest = pod_asking(affinity=affinity(["zone In a,b"]))

    plane.kubectl("apply", "-n", "interns", "-f-", stdin=manifest)
    plane.kubectl("apply", "-n", "interns", "-f-", stdin=manifest)

    stored = plane.api.get(plane.api.path_of(manifest, "interns"))
    plane.api.delete(plane.api.path_of(stored))
    assert "Tesla-T4" in str(stored["spec"]["affinity"])


def test_the_commands_follow_the_installed_allowance(plane, capsys):
    def run(*arguments):
        main([*arguments, "-n", "course-late", f"--kubeconfig={plane.kubeconfig}"])
        return capsys.readouterr().out

    plane.create_namespace("course-late")
    plane.api.create(pod_asking(name="early", nodeName="h100"), "course-late")
    plane.create_namespace("course-late", "enforce")
    wait_until(
        lambda: not plane.api.submit(pod_asking({GPU: 8}), "course-late", dry_run=True).ok, "the label"
    )
    plane.api.create(pod_asking({GPU: 16}, name="large"), "course-late")
    wait_until(lambda: scheduler_message(plane.api.get("/api/v1/namespaces/course-late/pods/large")), "it")

    rows = json.loads(run("capacity", "-o", "json"))["items"]
    audited, explained = run("audit"), " ".join(run("explain", "large").split())

    plane.api.delete("/api/v1/namespaces/course-late/pods")
    assert {row["node"] for row in rows if row["allowed"]} == MAY_USE["interns"]
    assert "it runs on h100, whose GPUs its namespace may not use; recreate it" in audited
    assert "the most on any allowed GPU node is 2 Fix: set nvidia.com/gpu to 2" in explained


def test_a_copied_mark_is_no_way_round_in_an_outage(plane, release):
    release.stop_replicas()

    attempts = [with_mark(plane, name, pod_asking()) for name in ("interns", "course-staff")]

    assert list(map(waits, attempts)) == [True, False]
    assert not waits(plane.api.submit(pod_asking({"cpu": 1}), "interns", dry_run=True))
