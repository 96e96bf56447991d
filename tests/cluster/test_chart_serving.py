"""The installed chart in front of a replica that runs under its ServiceAccount."""

import base64
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.builders import node
from tests.support.chart import CHART, GPU, PRIVILEGED, Release, change, debug, plain_pod, render
from webhook.agent import metrics as agent_metrics
from webhook.model.policy.modes import MODE_LABEL
from webhook.tools.demo.processes import wait_until

ALL_DEVICES = {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}
VALUES = {"webhooks": {"extraWorkloads": [{"apiGroups": ["example.com"], "resources": ["trainings"]}]}}


@pytest.fixture(scope="module")
def release(plane):
    plane.set_nodes([node()])
    with Release(plane, VALUES) as release:
        release.start_replica()
        release.wait_until_serving()
        yield release
    plane.set_nodes([])


def calls(release, attempt):
    (replica,) = release.replicas
    before = replica.reviews("mutate"), replica.reviews("validate")
    attempt().json()
    return replica.reviews("mutate") - before[0], replica.reviews("validate") - before[1]


@pytest.mark.parametrize(
    ("mode", "container", "validations"),
    [
        ("enforce", {}, 0),
        ("enforce", GPU, 0),
        ("enforce", ALL_DEVICES, 1),
        ("enforce", GPU | PRIVILEGED, 1),
        ("enforce", {"args": ["\u2013fast"]}, 1),
        ("strict", GPU, 1),
        ("warn", GPU, 1),
    ],
)
def test_only_a_sound_pod_in_enforce_takes_one_call(plane, release, namespace, mode, container, validations):
    name = namespace(mode)
    manifest = plain_pod(container)
    manifest["spec"]["containers"].append({"name": "sidecar", "image": "sidecar:1"})

    assert calls(release, lambda: plane.api.submit(manifest, name)) == (1, validations)


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_a_pod_whose_only_finding_is_its_fit_gets_an_event(plane, release, namespace, fleet, mode):
    name, too_large = namespace(mode), plain_pod({"resources": {"limits": {"nvidia.com/gpu": "16"}}})
    fleet([node()])
    wait_until(
        lambda: "nvidia.com/gpu: 1" in str(plane.api.submit(too_large, name, dry_run=True).warnings), "it"
    )

    plane.api.create(too_large, name)

    (event,) = wait_until(lambda: plane.api.get(f"/api/v1/namespaces/{name}/events")["items"], "the Event")
    assert (event["reason"], event["message"][:9]) == ("GPUWarning", "[gpu-fit]")


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_what_an_update_costs(plane, release, namespace, mode):
    name = namespace(mode)
    plane.api.create(plain_pod(GPU), name)

    def cost(target, patch):
        return calls(release, lambda: change(plane, name, target, patch))

    assert cost("app", {"metadata": {"labels": {"a": "b"}}}) == (0, 0)
    assert cost("app/status", {"status": {"message": "running"}}) == (0, 0)
    assert cost("app", {"metadata": {"annotations": {"a": "b"}}}) == (1, 0)
    assert calls(release, lambda: debug(plane, name, "app")) == (1, mode == "strict")


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
def test_annotations_written_through_the_status_are_reviewed(plane, release, namespace, mode):
    name = namespace(mode)
    plane.api.create(plain_pod(GPU), name)

    device, allocation = (
        change(plane, name, "app/status", {"metadata": {"annotations": {key: "1"}}})
        for key in ("cdi.k8s.io/gpu", "hami.io/vgpu-devices-to-allocate")
    )

    assert "[device-annotation]" in (str(device.warnings) if mode == "warn" else device.message)
    assert allocation.ok
    assert "[allocation-annotation]" in str(allocation.warnings)


def test_a_mistyped_label_draws_a_warning_when_it_is_set(plane, release, namespace):
    path = f"/api/v1/namespaces/{namespace('warn')}"

    def label(key, value):
        patch = {"metadata": {"labels": {key: value}}}
        return plane.api.request("PATCH", path, patch, "application/merge-patch+json")

    assert "[mode-label]" in str(label(MODE_LABEL, "strcit").warnings)
    assert calls(release, lambda: label("team", "video")) == (0, 0)
    assert calls(release, lambda: label(MODE_LABEL, "Strict")) == (0, 0)


def test_a_kubelets_mirror_pod_is_left_alone(plane, release, namespace):
    mirror = plain_pod(
        GPU | PRIVILEGED, {"nodeName": "node"}, {"annotations": {"kubernetes.io/config.mirror": "1"}}
    )
    as_kubelet = ["--as=system:node:node", "--as-group=system:nodes", "--output=json"]

    created = plane.kubectl("create", "-f-", f"--namespace={namespace()}", *as_kubelet, stdin=mirror)

    assert json.loads(created.stdout)["spec"]["containers"][0]["securityContext"] == {"privileged": True}


def test_a_gpu_pod_that_mutate_missed_is_refused_for_a_retry(plane, release, namespace):
    name = namespace()
    repaired = plane.api.submit(plain_pod(GPU), name, dry_run=True).json()
    mutating, _ = release.configurations()
    position = [each["name"] for each in mutating["webhooks"]].index("gpu-pods.enforce.gpu-warden.io")

    def lead_to(path):
        edit = {"op": "replace", "path": f"/webhooks/{position}/clientConfig/service/path", "value": path}
        url = f"{plane.api.path_of(mutating)}?fieldManager=helm"
        plane.api.request("PATCH", url, [edit], "application/json-patch+json").json()

    def attempt():
        return plane.api.submit(plain_pod(GPU), name, dry_run=True)

    lead_to("/nowhere")
    try:
        wait_until(lambda: not attempt().ok, "/mutate to fail")
        refusal = attempt()
        copy = plane.api.submit(plain_pod(spec=repaired["spec"]), name, dry_run=True)
    finally:
        lead_to("/mutate/enforce")
        wait_until(lambda: attempt().ok, "/mutate to answer")

    assert refusal.status == 429
    assert refusal.body["details"]["retryAfterSeconds"] > 0
    assert copy.ok, "a Pod that needs no repair needs no mark"


class GivesAGpu(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = [
            {"op": "add", "path": f"/spec/containers/0/{key}", "value": value} for key, value in GPU.items()
        ]
        review["response"] = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def later_webhook(plane):
    """Runs after ours, for Pods with the label `gpu`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), GivesAGpu)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*plane.credentials.serving_pair("later-webhook"))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    entry = {
        "name": "later.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": base64.b64encode(plane.ca_file.read_bytes()).decode(),
        },
        "objectSelector": {"matchLabels": {"gpu": "later"}},
        "rules": [
            {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        ],
    }
    configuration = plane.api.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "later"},
            "webhooks": [entry],
        }
    )
    yield
    plane.api.delete(plane.api.path_of(configuration))
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_a_gpu_that_a_later_webhook_adds_is_repaired(plane, release, namespace, later_webhook, mode):
    name = namespace(mode)

    def admitted_with_gpu():
        spec = plane.api.submit(plain_pod(metadata={"labels": {"gpu": "later"}}), name, dry_run=True).json()[
            "spec"
        ]
        return spec if spec["containers"][0]["resources"] else None

    spec = wait_until(admitted_with_gpu, "the later webhook")

    assert "NVIDIA_VISIBLE_DEVICES" not in [each["name"] for each in spec["containers"][0].get("env", ())]


@pytest.mark.parametrize(("group", "kind"), [("example.com", "Training"), ("argoproj.io", "Rollout")])
def test_a_custom_kind_is_checked_when_its_spec_changes(plane, release, namespace, group, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }
    plane.api.create(definition)
    wait_until(lambda: plane.api.answers(f"/apis/{group}/v1alpha1"), "the new kind")
    sound, misspelt = (
        {"spec": {"template": {"spec": plain_pod({"resources": {"limits": {resource: "1"}}})["spec"]}}}
        for resource in ("nvidia.com/gpu", "nvidia.com/GPU")
    )
    header, name = (
        {"apiVersion": f"{group}/v1alpha1", "kind": kind, "metadata": {"name": "model"}},
        namespace(),
    )

    def update(patch):
        return plane.api.request(
            "PATCH", plane.api.path_of(header, name), patch, "application/merge-patch+json"
        )

    try:
        assert "[gpu-name]" in plane.api.submit(header | misspelt, name).message
        assert plane.api.create(header | sound, name)["spec"] == sound["spec"]
        assert calls(release, lambda: update({"metadata": {"annotations": {"a": "b"}}})) == (0, 0)
        assert "[gpu-name]" in update(misspelt).message
    finally:
        plane.api.delete(plane.api.path_of(definition))


def test_the_role_covers_what_the_replica_does(plane, release, namespace):
    name = namespace()
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    plane.api.create({**settings, "data": {"NVIDIA_VISIBLE_DEVICES": "all"}}, name)

    response = plane.api.submit(plain_pod(GPU | {"envFrom": [{"configMapRef": {"name": "settings"}}]}), name)

    assert any("[env-from]" in warning for warning in response.warnings)
    wait_until(lambda: plane.api.get(f"/api/v1/namespaces/{name}/events")["items"], "an Event")
    (replica,) = release.replicas
    assert set(
        re.findall(r"^gpu_warden_cluster_watch_healthy\S+ (\S+)", replica.metrics(), re.MULTILINE)
    ) == {"1.0"}
    assert "forbidden" not in replica.process.log()


def test_the_published_ca_is_no_drift(plane, release):
    desired = {
        "apiVersion": "v1",
        "kind": "List",
        "items": render({**VALUES, "service": {"port": release.port}}),
    }
    assert all(
        entry["clientConfig"]["caBundle"] for each in release.configurations() for entry in each["webhooks"]
    )

    difference = plane.kubectl("diff", "--server-side", "-f-", stdin=desired, check=False)

    assert (difference.returncode, difference.stdout) == (0, "")


def test_the_alerts_and_the_dashboard_use_real_metrics(release):
    queries = "".join(file.read_text() for file in (CHART / "monitoring").iterdir())
    used = {name.removesuffix("_bucket") for name in re.findall(r"\b(?:gpu_warden|process)_\w+", queries)}

    served = re.findall(r"^# TYPE (\S+)", release.replicas[0].metrics(), re.MULTILINE)
    assert used <= {*served, *agent_metrics.NAMES}
