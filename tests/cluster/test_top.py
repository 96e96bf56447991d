"""`gpu-warden top` on a real API server."""

import json
import re
import sys

import pytest

from tests.support.builders import GPU, container, node, pod
from webhook.analysis.inventory.agent_report import USAGE, NodeReport, PodUse, UseState
from webhook.cli.main import main

TEAM, OTHER = "top-team", "top-other"
IDLE = PodUse(UseState.IDLE, ("GPU 0",), "2020-01-01T00:00:00Z")
HALF = {"annotations": {"gpu-fraction": "0.5"}, "schedulerName": "kai-scheduler"}
DRA = "/apis/resource.k8s.io/v1"
CLAIM = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "ResourceClaim",
    "metadata": {"name": "pair"},
    "spec": {
        "devices": {
            "requests": [{"name": "gpus", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": 2}}]
        }
    },
}


def owned(manifest, kind, name, uid):
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": True}
    manifest["metadata"]["ownerReferences"] = [reference]
    return manifest


def replica_set(plane):
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": pod(container())["spec"]}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    manifest = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web-7f9"}, "spec": spec}
    return plane.api.create(owned(manifest, "Deployment", "web", "d"), TEAM)["metadata"]["uid"]


@pytest.fixture(scope="module")
def uids(plane):
    """Fills two namespaces, and gives each Pod's uid by its name."""
    plane.set_nodes([node("n1", offers={"nvidia.com/gpu": "4"})])
    plane.create_namespace(TEAM)
    plane.create_namespace(OTHER)
    owner = ("ReplicaSet", "web-7f9", replica_set(plane))
    hard = {"requests.nvidia.com/gpu": "3", "requests.example.com/nic": "1"}
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "gpus"},
        "spec": {"hard": hard},
    }
    plane.api.create(quota, TEAM)
    status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
    plane.api.patch(f"{plane.api.path_of(quota, TEAM)}/status", {"status": status})
    if plane.api.answers(DRA):
        plane.api.create(CLAIM, OTHER)
    claims = {"resourceClaims": [{"name": "c", "resourceClaimName": "pair"}], "nodeName": "n1"}
    made = [
        plane.api.create(manifest, namespace)
        for namespace, manifest in (
            (TEAM, owned(pod(container(limits=GPU), name="web-a", nodeName="n1"), *owner)),
            (TEAM, owned(pod(container(limits=GPU), name="web-b", nodeName="n1"), *owner)),
            (TEAM, owned(pod(container(limits=GPU), name="web-0"), *owner)),
            (TEAM, pod(container(), name="plain", nodeName="n1")),
            (OTHER, pod(container(limits=GPU), name="done", nodeName="n1")),
            (OTHER, pod(container(), name="half", nodeName="n1", **HALF)),
            (OTHER, pod(container(), name="twin-a", **claims)),
            (OTHER, pod(container(), name="twin-b", **claims)),
        )
    ]
    plane.api.patch(f"/api/v1/namespaces/{OTHER}/pods/done/status", {"status": {"phase": "Succeeded"}})
    yield {each["metadata"]["name"]: each["metadata"]["uid"] for each in made}
    for namespace in (TEAM, OTHER):
        plane.api.delete(f"/api/v1/namespaces/{namespace}/pods")
    plane.api.delete(f"/apis/apps/v1/namespaces/{TEAM}/replicasets")
    plane.api.delete(plane.api.path_of(quota, TEAM))
    plane.set_nodes([])


@pytest.fixture
def top(plane, uids, capsys):
    """Gives the status, then stdout's rows with each age as AGE, then stderr."""

    def run(*arguments, report=None):
        plane.api.patch("/api/v1/nodes/n1", {"metadata": {"annotations": {USAGE: report}}})
        status = main(["top", f"--kubeconfig={plane.kubeconfig}", *arguments])
        out, err = capsys.readouterr()
        if "json" in arguments:
            return json.loads(out)
        return (
            status,
            [" | ".join(re.split("   +", re.sub(r"\b\d+[smd]\b", "AGE", line))) for line in out.splitlines()],
            err,
        )

    return run


def test_it_needs_no_agent(top):
    assert top("-n", TEAM) == (
        0,
        [
            "NAME | NODE | HOLDS | WAITS-FOR | SINCE | STATE",
            "web-a | n1 | nvidia.com/gpu=1 | - | AGE | -",
            "web-b | n1 | nvidia.com/gpu=1 | - | AGE | -",
            "web-0 | - | - | nvidia.com/gpu=1 | AGE | waiting",
            "",
            "QUOTA | RESOURCE | USED | HARD",
            "gpus | requests.nvidia.com/gpu | 3 | 3",
        ],
        "",
    )


def test_by_workload_and_by_namespace_where_a_shared_claim_counts_once(plane, top):
    if not plane.api.answers(DRA):
        pytest.skip("this Kubernetes has no stable DRA API")
    assert top("-n", TEAM, "--by=workload")[1][1] == (
        "deployment/web | 3 | nvidia.com/gpu=2 | nvidia.com/gpu=1 | AGE | 1 waiting"
    )
    rows = top("-A", "--by=namespace", "-o", "json")["items"]
    assert {row["name"]: row["holds"] for row in rows if row["name"] in (TEAM, OTHER)} == {
        OTHER: {"gpu-fraction": 0.5, "gpu.nvidia.com": 2},
        TEAM: {"nvidia.com/gpu": 2},
    }


def test_an_agents_report_adds_states_and_a_trespasser_that_holds_nothing(top, uids):
    uses = {uids["web-a"]: IDLE, uids["plain"]: PodUse(UseState.TRESPASSING, ("GPU 1\x1b[2J",))}

    _, lines, err = top("-n", TEAM, report=NodeReport(outside=["GPU 0"], pods=uses).annotation())

    states = [line.rpartition(" | ")[2] for line in lines[1:4]]
    assert states == [r"trespassing on GPU 1\x1b[2J", "idle for AGE", "unknown"]
    assert err == "gpu-warden: node n1: a process outside any Pod runs on GPU 0\n"


def test_the_report_of_an_agent_that_no_longer_runs_is_not_believed(top, uids):
    found = top("-n", TEAM, "-o", "json", report=NodeReport("gone", pods={uids["web-a"]: IDLE}).annotation())

    assert found["items"][0]["state"] == "unknown"
    assert "its agent is not running" in found["warnings"][0]


@pytest.mark.parametrize("report", ["", "{", "[]", '{"version": 2}', "[" * 5000])
def test_a_malformed_report_costs_only_the_states(top, report):
    found = top("-n", TEAM, "-o", "json", report=report)

    assert [row["state"] for row in found["items"]] == [None, None, "waiting"]
    assert "malformed" in found["warnings"][0]


def test_a_malformed_entry_costs_only_its_own_state(top, uids):
    entries = {uids["web-a"]: {"state": []}, uids["web-b"]: {"state": "idle", "since": "May", "gpus": 3}}

    _, lines, _ = top("-n", TEAM, report=json.dumps({"version": 1, "blind": 7, "pods": entries}))

    assert [line.rpartition(" | ")[2] for line in lines[1:3]] == ["unknown", "idle for ?"]


def test_a_terminal_gets_a_bar_for_each_node(top, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    assert top("-A")[1][-1] == f"n1 | nvidia.com/gpu | {'█' * 12}{'░' * 12} 2/4"


def test_a_tenant_sees_the_namespace_of_its_context_and_hears_what_is_missing(plane, top):
    plane.kubectl("create", "role", "pods", "-n", TEAM, "--verb=list", "--resource=pods")
    plane.kubectl(
        "create", "rolebinding", "pods", "-n", TEAM, "--role=pods", f"--serviceaccount={TEAM}:default"
    )
    tenant = f"--kubeconfig={plane.kubeconfig_for(TEAM, 'default')}"

    status, lines, err = top(tenant, "--by=workload")

    assert (status, lines[1].split(" | ")[:3]) == (0, ["replicaset/web-7f9", "3", "nvidia.com/gpu=2"])
    assert all(word in err for word in ("nodes", "resourcequotas", "replicasets"))
    assert "resourceclaims" in err or not plane.api.answers(DRA)
    status, lines, err = top(tenant, "-A")
    assert (status, lines) == (2, [])
    assert "403" in err


@pytest.mark.parametrize(
    ("namespace", "status", "said"),
    [("kube-public", 0, "No Pod holds"), ("nowhere", 2, "no namespace"), ("a/../b", 2, "not a namespace")],
)
def test_an_empty_a_missing_and_a_malformed_namespace(top, namespace, status, said):
    result = top("-n", namespace)

    assert result[:2] == (status, [])
    assert said in result[2]
