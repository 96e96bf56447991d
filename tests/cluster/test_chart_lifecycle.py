"""Installing, switching off and removing, by Helm and by `kubectl apply -k`."""

import pytest

from tests.support.chart import CHART, CONFIGURATIONS, GPU, PRIVILEGED, ROOT, Release, plain_pod
from webhook.tools.demo.processes import wait_until
from webhook.tools.demo.tools import tool

MANIFESTS = ROOT / "deploy" / "manifests"
EVERYTHING = {
    "probe": {"enabled": True, "nodeSelector": {"gpu": "on"}},
    "networkPolicy": {"enabled": True, "metricsFrom": [{"podSelector": {}}]},
    "monitoring": {"dashboard": {"enabled": True}},
    "configMaps": {"read": "namespaces", "namespaces": ["default"]},
    "image": {"pullSecrets": ["registry"]},
}


def is_repaired(plane, namespace):
    admitted = plane.api.submit(plain_pod(GPU | PRIVILEGED), namespace, dry_run=True).json()
    return not admitted["spec"]["containers"][0]["securityContext"].get("privileged")


def switch_off(plane):
    plane.kubectl("delete", ",".join(CONFIGURATIONS), "gpu-warden")


def test_a_first_install_with_wait_ends_with_a_replica_on_each_node(private_plane):
    plane = private_plane(controllers=True, scheduler=True)
    room = {"allocatable": {"cpu": "8", "memory": "32Gi", "pods": "10"}}
    for name in ("one", "two"):
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        plane.add_node({"metadata": {"name": name, "labels": labels}, "status": room})
    release = Release(plane)
    plane.create_namespace(release.namespace, "strict")
    install = [tool("helm"), "install", release.name, CHART, f"--namespace={release.namespace}", "--wait"]
    pods = f"/api/v1/namespaces/{release.namespace}/pods"

    def on_two_nodes():
        return {each["spec"].get("nodeName") for each in plane.api.get(pods)["items"]} == {"one", "two"}

    helm = plane.supervisor.spawn("helm", install, plane.environment())
    wait_until(on_two_nodes, "the replicas to be placed")
    release.adopt()
    release.start_replica()
    assert helm.popen.poll() is None
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    for each in plane.api.get(pods)["items"]:
        plane.api.patch(f"{pods}/{each['metadata']['name']}/status", ready)

    assert helm.popen.wait() == 0, helm.log()
    assert "kubectl label namespace" in helm.log()


def test_it_moves_to_the_users_own_secret_and_back(plane):
    certificate, key = plane.credentials.serving_pair("own", ["gpu-warden.gpu-warden.svc"])
    own = {"tls": {"source": "secret", "secretName": "own", "caBundle": plane.ca_file.read_text()}}
    with Release(plane) as release:
        inside = f"--namespace={release.namespace}"
        plane.kubectl("create", "secret", "tls", "own", f"--cert={certificate}", f"--key={key}", inside)
        release.start_replica()
        is_helm_3 = plane.helm("version", "--short").stdout.startswith("v3")

        for values in (own, {}):
            release.upgrade(values, flags=[] if is_helm_3 else ["--force-conflicts"])
            release.stop_replicas()
            release.start_replica()
            release.wait_until_serving()

        plane.kubectl("delete", "secret", "own", inside)


def test_with_the_client_check_an_api_server_without_a_certificate_is_refused(plane, namespace):
    authority = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "clients"}}
    authority["data"] = {"root.pem": plane.ca_file.read_text()}
    plane.api.create(authority, plane.create_namespace("gpu-warden"))
    checked = {"caConfigMap": "clients", "caKey": "root.pem", "names": ["api-server"]}
    name = namespace()

    with Release(plane, {"tls": {"clientAuth": checked}}) as release:
        replica = release.start_replica()

        def refused_for_its_certificate():
            admitted = plane.api.submit(plain_pod(GPU), name, dry_run=True).ok
            return not admitted and 'reason="client_certificate"} 0.0' not in replica.metrics()

        wait_until(refused_for_its_certificate, "a refusal")
        assert replica.reviews("mutate") == 0
    plane.api.delete(plane.api.path_of(authority, "gpu-warden"))


def test_the_off_switch_frees_every_pod_and_an_upgrade_undoes_it(plane, namespace):
    strict = namespace("strict")
    with Release(plane) as release:
        release.wait_until_blocking()

        switch_off(plane)
        wait_until(lambda: plane.api.submit(plain_pod(GPU), strict, dry_run=True).ok, "Pods to go through")

        release.upgrade()
        release.start_replica()
        release.wait_until_serving()
        assert is_repaired(plane, strict)


def test_uninstall_leaves_nothing(plane, namespace):
    kinds = [
        *CONFIGURATIONS,
        *("validatingadmissionpolicies", "validatingadmissionpolicybindings", "clusterroles", "roles"),
        *("clusterrolebindings", "rolebindings", "serviceaccounts", "secrets", "configmaps", "services"),
        *("deployments", "daemonsets", "poddisruptionbudgets", "networkpolicies"),
    ]

    def ours():
        listed = plane.kubectl("get", ",".join(kinds), "--all-namespaces", "--output=name").stdout
        return [name for name in listed.split() if "gpu-warden" in name]

    with Release(plane, EVERYTHING) as release:
        release.start_replica()
        assert len({name.partition("/")[0] for name in ours()}) == len(kinds)

    assert ours() == []
    assert plane.api.submit(plain_pod(GPU), namespace("strict")).ok


@pytest.mark.parametrize("kind", ["deployments/gpu-warden", "daemonsets/gpu-warden-probe"])
def test_its_pods_pass_pod_security_restricted_while_it_is_down(plane, kind):
    with Release(plane, EVERYTHING, namespace="gpu-warden-restricted") as release:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.create_namespace(release.namespace, "strict", labels)
        release.wait_until_blocking()
        template = plane.api.get(f"/apis/apps/v1/namespaces/{release.namespace}/{kind}")["spec"]["template"]

        response = plane.api.submit(plain_pod(spec=template["spec"]), release.namespace, dry_run=True)

        assert response.ok, response.message
        assert "PodSecurity" in plane.api.submit(plain_pod(), release.namespace, dry_run=True).message


def test_the_plain_manifest_installs_reapplies_and_deletes(private_plane):
    plane = private_plane()
    namespace = plane.create_namespace("video", "enforce")
    release = Release(plane)

    applied = plane.kubectl("apply", "-k", MANIFESTS)
    release.adopt()
    release.start_replica()
    bundles = [entry["clientConfig"] for each in release.configurations() for entry in each["webhooks"]]
    secret = plane.api.get("/api/v1/namespaces/gpu-warden/secrets/gpu-warden-tls")["data"]
    difference = plane.kubectl("diff", "-k", MANIFESTS, check=False)
    plane.kubectl("apply", "-k", MANIFESTS)

    assert applied.stderr == ""
    assert all(each["caBundle"] for each in bundles)
    assert "caBundle" not in "".join(line for line in difference.stdout.splitlines() if line[0] in "+-")
    assert [
        entry["clientConfig"] for each in release.configurations() for entry in each["webhooks"]
    ] == bundles
    assert plane.api.get("/api/v1/namespaces/gpu-warden/secrets/gpu-warden-tls")["data"] == secret

    release.stop_replicas()
    release.wait_until_blocking()
    plane.kubectl("delete", "-k", MANIFESTS, "--wait=false")
    wait_until(lambda: plane.api.submit(plain_pod(GPU), namespace).ok, "Pods to go through")
