"""The installed chart in front of a replica that runs under its ServiceAccount."""

import base64
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.chart import CHART, GPU, PRIVILEGED, Release, change, debug, pod, render
from webhook.sandbox.processes import wait_until

ALL_DEVICES = {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}
VALUES = {"webhooks": {"extraWorkloads": [{"apiGroups": ["example.com"], "resources": ["trainings"]}]}}


@pytest.fixture(scope="module")
def release(plane):
    with Release(plane, VALUES) as release:
        release.start_replica()
        release.wait_until_serving()
        yield release


def calls(release, attempt):
    (replica,) = release.replicas
    before = replica.reviews("mutate"), replica.reviews("validate")
    attempt().json()
    return replica.reviews("mutate") - before[0], replica.reviews("validate") - before[1]


@pytest.mark.parametrize("mode", ["warn", "enforce", "strict"])
@pytest.mark.parametrize("container", [{}, ALL_DEVICES, GPU, GPU | PRIVILEGED | ALL_DEVICES])
def test_a_request_costs_one_call_to_each_route(plane, release, namespace, mode, container):
    name = namespace(mode)
    manifest = pod(container)
    manifest["spec"]["containers"].append({"name": "sidecar", "image": "sidecar:1"})

    assert calls(release, lambda: plane.api.submit(manifest, name)) == (1, 1)
    assert calls(release, lambda: change(plane, name, "app", {"metadata": {"labels": {"a": "b"}}})) == (1, 1)
    assert calls(release, lambda: debug(plane, name, "app")) == (1, 1)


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
        spec = plane.api.submit(pod(metadata={"labels": {"gpu": "later"}}), name, dry_run=True).json()["spec"]
        return spec if spec["containers"][0]["resources"] else None

    spec = wait_until(admitted_with_gpu, "the later webhook")

    assert "NVIDIA_VISIBLE_DEVICES" not in [each["name"] for each in spec["containers"][0].get("env", ())]


def test_an_extra_kind_is_checked_at_apply(plane, release, namespace):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "trainings.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "trainings", "kind": "Training"},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }
    plane.api.create(definition)
    wait_until(lambda: plane.api.answers("/apis/example.com/v1alpha1"), "the new kind")
    template = {"spec": pod({"resources": {"limits": {"nvidia.com/GPU": "1"}}})["spec"]}
    training = {"apiVersion": "example.com/v1alpha1", "kind": "Training", "metadata": {"name": "model"}}

    response = plane.api.submit({**training, "spec": {"template": template}}, namespace())

    plane.api.delete(plane.api.path_of(definition))
    assert "[gpu-name]" in response.message


def test_the_role_covers_what_the_replica_does(plane, release, namespace):
    name = namespace()
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    plane.api.create({**settings, "data": {"NVIDIA_VISIBLE_DEVICES": "all"}}, name)

    response = plane.api.submit(pod(GPU | {"envFrom": [{"configMapRef": {"name": "settings"}}]}), name)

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

    assert used <= set(re.findall(r"^# TYPE (\S+)", release.replicas[0].metrics(), re.MULTILINE))
