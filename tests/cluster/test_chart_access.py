"""What the chart's ServiceAccounts and its optional role may do, and may not."""

import pytest

from tests.support.chart import Release, plain_pod
from webhook.tools.demo.api import Api
from webhook.tools.demo.processes import wait_until

VALUES = {
    "probe": {"enabled": True, "nodeSelector": {"gpu": "on"}},
    "configMaps": {"read": "namespaces", "namespaces": ["default"]},
    "events": False,
    "explainRole": {"enabled": True, "subjects": [{"kind": "User", "name": "author"}]},
}
PUBLISH = {"metadata": {"annotations": {"gpu-warden.io/gpus": "[]"}}}
MUTATING = ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "")


@pytest.fixture(scope="module", autouse=True)
def release(plane):
    with Release(plane, VALUES) as release:
        yield release


def may(plane, user, *action):
    attributes = dict(zip(("verb", "group", "resource", "namespace", "name"), action, strict=True))
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": attributes},
    }
    return plane.api.create(review)["status"]["allowed"]


@pytest.mark.parametrize(
    ("verb", "group", "resource", "namespace", "name", "allowed"),
    [
        ("get", "", "configmaps", "default", "any", True),
        ("get", "", "configmaps", "kube-public", "any", False),
        ("list", "", "configmaps", "default", "", False),
        ("get", "", "secrets", "gpu-warden", "gpu-warden-tls", True),
        ("get", "", "secrets", "gpu-warden", "another", False),
        ("create", "", "secrets", "gpu-warden", "", False),
        ("get", "", "secrets", "default", "gpu-warden-tls", False),
        ("patch", *MUTATING, "gpu-warden", True),
        ("patch", *MUTATING, "hami-webhook", False),
        ("get", "resource.k8s.io", "resourceclaimtemplates", "default", "any", True),
        ("get", "apps", "statefulsets", "default", "any", True),
        ("watch", "", "resourcequotas", "", "", True),
        ("watch", "resource.k8s.io", "resourceslices", "", "", True),
        ("watch", "karpenter.sh", "nodepools", "", "", True),
        ("create", "", "events", "default", "", False),
        ("list", "", "pods", "default", "", False),
        ("patch", "", "nodes", "", "any", False),
    ],
)
def test_the_webhook(plane, verb, group, resource, namespace, name, allowed):
    account = "system:serviceaccount:gpu-warden:gpu-warden"

    assert may(plane, account, verb, group, resource, namespace, name) is allowed


@pytest.mark.parametrize(
    ("verb", "group", "resource", "namespace", "name", "allowed"),
    [
        ("list", "", "nodes", "", "", True),
        ("list", "karpenter.sh", "nodepools", "", "", True),
        ("list", *MUTATING, "", True),
        ("get", "", "configmaps", "gpu-warden", "gpu-warden", True),
        ("get", "", "configmaps", "default", "gpu-warden", False),
        ("get", "", "secrets", "gpu-warden", "gpu-warden-tls", False),
        ("list", "", "pods", "", "", False),
    ],
)
def test_a_holder_of_the_explain_role(plane, verb, group, resource, namespace, name, allowed):
    assert may(plane, "author", verb, group, resource, namespace, name) is allowed


def patch_node(api, node, changes):
    return api.request("PATCH", f"/api/v1/nodes/{node}?dryRun=All", changes, "application/merge-patch+json")


@pytest.fixture(scope="module")
def probe(plane, release):
    """Calls with the token that the probe's Pod on the node `own` would get."""
    metadata = {"labels": {"gpu": "on"}, "annotations": {"note": "kept", "gpu-warden.io/gpus": "[{}]"}}
    plane.set_nodes([{"metadata": {"name": "own", **metadata}}, {"metadata": {"name": "other"}}])
    placed = plain_pod(spec={"nodeName": "own", "serviceAccountName": "gpu-warden-probe"})
    placed = plane.api.create(placed, release.namespace)
    api = Api(plane.port, plane.ca_file, plane.token_for(release.namespace, "gpu-warden-probe", placed))
    wait_until(lambda: "the probe may" in patch_node(api, "other", PUBLISH).message, "the admission policy")
    yield api
    plane.api.delete(plane.api.path_of(placed))
    plane.set_nodes([])


@pytest.mark.parametrize("value", ["[]", None])
def test_the_probe_writes_and_removes_its_annotation(probe, value):
    node = patch_node(probe, "own", {"metadata": {"annotations": {"gpu-warden.io/gpus": value}}}).json()

    assert node["metadata"]["annotations"].get("gpu-warden.io/gpus") == value


@pytest.mark.parametrize(
    "changes",
    [
        {"metadata": {"annotations": {"note": "changed"}}},
        {"metadata": {"annotations": {"added": "1"}}},
        {"metadata": {"annotations": None}},
        {"metadata": {"labels": {"gpu": "off"}}},
        {"metadata": {"labels": None}},
        {"metadata": {"finalizers": ["example.com/keep"]}},
        {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "x", "uid": "x"}]}},
        {"spec": {"unschedulable": True}},
        {"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}},
    ],
)
def test_the_probe_writes_nothing_else(plane, probe, changes):
    assert "may write only the annotation" in patch_node(probe, "own", changes).message
    assert patch_node(plane.api, "own", changes).ok


def test_the_probe_writes_to_no_other_node(plane, release, probe):
    unbound = Api(plane.port, plane.ca_file, plane.token_for(release.namespace, "gpu-warden-probe"))

    assert "only to the Node that it runs on" in patch_node(probe, "other", PUBLISH).message
    assert "only to the Node that it runs on" in patch_node(unbound, "own", PUBLISH).message
    assert patch_node(probe, "own/status", PUBLISH).status == 403
