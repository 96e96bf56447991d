"""What kubectl and the Python client get from a real API server with the webhook behind it."""

import json

import pytest
from kubernetes.client import ApiException, CoreV1Api

from tests.support.builders import GPU, NVD, PRIVILEGED, container, env_of, gpu_pod, node, pod, workload
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("webhook")


def stored(plane, namespace, name="p"):
    return plane.api.get(f"/api/v1/namespaces/{namespace}/pods/{name}")


DENIALS = {
    'add "nvidia.com/gpu: 1" under resources.limits': pod(container(resources={"requests": GPU})),
    "has requests 2 and limits 1": gpu_pod(resources={"requests": {"nvidia.com/gpu": "2"}}),
    "nvidia.com/gpu is 0.5": gpu_pod(limits={"nvidia.com/gpu": "0.5"}),
    'write "nvidia.com/gpu"': gpu_pod(limits={"gpu": "1"}),
    'write "nvidia.com/mig-1g.10gb.me"': gpu_pod(limits={"nvidia.com/mig-1g.10gb+me": "1"}),
    'write "nvidia.com/gpumem: 2500"': gpu_pod(limits={**GPU, "nvidia.com/gpumem": "2500M"}),
}


@pytest.mark.parametrize(("advice", "sent"), DENIALS.items(), ids=DENIALS)
def test_both_clients_hear_what_to_write(plane, client, namespace, advice, sent):
    team = namespace()

    applied = plane.kubectl("apply", "-n", team, "-f", "-", stdin=sent, check=False)
    with pytest.raises(ApiException) as raised:
        CoreV1Api(client).create_namespaced_pod(team, sent)

    assert applied.returncode == 1
    assert advice in applied.stderr
    assert advice in json.loads(raised.value.body)["message"]


def test_a_gpu_pod_comes_out_right(plane, client, namespace, fleet):
    fleet([node(offers={"nvidia.com/gpu": "2"})])
    team = namespace()
    app = container(limits=GPU, env={NVD: "all", "CUDA_VISIBLE_DEVICES": "1"}, securityContext=PRIVILEGED)

    answer = CoreV1Api(client).create_namespaced_pod_with_http_info(team, pod(app, container("logs")))

    result = stored(plane, team)
    assert result["spec"]["containers"][0]["securityContext"] == {}
    assert [env_of(result, 0), env_of(result, 1)] == [{"CUDA_VISIBLE_DEVICES": "0"}, {NVD: "void"}]
    assert result["spec"]["runtimeClassName"] == "nvidia"
    assert result["spec"]["nodeSelector"] == {"nvidia.com/gpu.present": "true"}
    changes = result["metadata"]["annotations"]["gpu-warden.io/changes"].splitlines()
    rules = ["[privileged]", "[visible-devices]", "[gpu-indices]", "[runtime-class]", "[node-selector]"]
    assert [line.split()[0] for line in changes] == rules
    assert [rule for rule in rules if rule in answer[2]["Warning"]] == rules[:3], "the last two are routine"


@pytest.mark.parametrize(("mode", "repaired"), [(None, False), ("warn", False), ("anything", True)])
def test_the_namespaces_label_decides(plane, namespace, mode, repaired):
    answer = plane.api.submit(gpu_pod(securityContext=PRIVILEGED), namespace(mode))

    assert (answer.json()["spec"]["containers"][0]["securityContext"] == {}) == repaired
    assert ("annotations" in answer.body["metadata"]) == repaired
    assert sum("[privileged]" in warning for warning in answer.warnings) == (mode is not None)


def test_a_server_dry_run_shows_the_result_and_stores_nothing(plane, namespace):
    team = namespace()
    arguments = ("apply", "-n", team, "--dry-run=server", "-o", "json", "-f", "-")

    shown = plane.kubectl(*arguments, stdin=gpu_pod(securityContext=PRIVILEGED))

    assert json.loads(shown.stdout)["spec"]["containers"][0]["securityContext"] == {}
    assert plane.api.get(f"/api/v1/namespaces/{team}/pods")["items"] == []


def test_a_pod_that_predates_the_webhook_can_be_relabelled_and_deleted(plane, namespace):
    team = namespace(None)
    sent = gpu_pod(securityContext=PRIVILEGED, env={NVD: "all"})
    plane.kubectl("apply", "-n", team, "-f", "-", stdin=sent)
    plane.api.patch(plane.api.path_of(sent, team), {"metadata": {"finalizers": ["example.com/hold"]}})
    before = stored(plane, team)["spec"]
    plane.kubectl("label", "namespace", team, "gpu-warden.io/mode=strict")
    wait_until(
        lambda: not plane.api.submit(pod(container(), hostPID=True, name="x"), team, dry_run=True).ok,
        "strict",
    )

    plane.kubectl("label", "-n", team, "pod", "p", "tier=old")
    plane.kubectl("apply", "-n", team, "-f", "-", stdin=sent)
    assert stored(plane, team)["spec"] == before
    plane.kubectl("delete", "-n", team, "pod", "p", "--wait=false")
    plane.api.patch(plane.api.path_of(sent, team), {"metadata": {"finalizers": None}})

    assert plane.api.request("GET", plane.api.path_of(sent, team)).status == 404


def test_fields_that_no_rule_knows_survive(plane, namespace):
    sent = gpu_pod(securityContext={**PRIVILEGED, "appArmorProfile": {"type": "Unconfined"}}, stdin=True)
    sent["spec"] |= {"readinessGates": [{"conditionType": "example.com/ok"}], "runtimeClassName": "nvidia"}

    untouched, reviewed = (
        plane.api.create(
            sent | {"spec": sent["spec"] | {"automountServiceAccountToken": False}}, namespace(mode)
        )
        for mode in (None, "enforce")
    )

    del untouched["spec"]["containers"][0]["securityContext"]["privileged"]
    assert reviewed["spec"] == untouched["spec"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"])
def test_a_workload_is_checked_at_apply_and_never_changed(plane, namespace, kind):
    team = namespace()

    denied = plane.api.submit(workload(pod(container(resources={"requests": GPU})), kind), team)
    warned = plane.api.submit(workload(gpu_pod(securityContext=PRIVILEGED), kind), team)

    assert "[gpu-limit]" in denied.message
    assert any('gpu-warden will remove "privileged: true"' in warning for warning in warned.warnings)
    assert '"privileged": true' in json.dumps(warned.json()["spec"])
    assert "runtimeClassName" not in json.dumps(warned.body)


def test_a_claims_device_class_is_looked_up(plane, namespace):
    if not plane.api.answers("/apis/resource.k8s.io/v1"):
        pytest.skip("this Kubernetes version has no DRA by default")
    team, api = namespace("strict"), {"apiVersion": "resource.k8s.io/v1"}
    nic = {"selectors": [{"cel": {"expression": 'device.driver == "dra.net"'}}]}
    nic_class = plane.api.create({**api, "kind": "DeviceClass", "metadata": {"name": "nic"}, "spec": nic})

    def claiming(device_class):
        devices = {"requests": [{"name": "r", "exactly": {"deviceClassName": device_class}}]}
        metadata = {"name": device_class}
        plane.api.apply(
            {**api, "kind": "ResourceClaim", "metadata": metadata, "spec": {"devices": devices}}, team
        )
        app = container(resources={"claims": [{"name": "c"}]}, securityContext=PRIVILEGED)
        sent = pod(app, resourceClaims=[{"name": "c", "resourceClaimName": device_class}])
        return plane.api.submit(sent, team, dry_run=True)

    try:
        assert claiming("gpu.nvidia.com").json()["spec"]["containers"][0]["securityContext"] == {}
        wait_until(
            lambda: "though it asked for none" in claiming("nic").message, "a network card to be no GPU"
        )
    finally:
        plane.api.delete(plane.api.path_of(nic_class))
