"""A second real webhook changes the Pod before or after ours. It plays a sidecar injector, HAMi or KAI."""

import base64
import copy
import json
import ssl
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonpatch
import pytest

from tests.support.builders import GPU, NVD, PRIVILEGED, container, env_of, gpu_pod, pod
from webhook.tools.demo.processes import wait_until

pytestmark = pytest.mark.usefixtures("webhook")
# Configurations run in the order of their names.
either_order = pytest.mark.parametrize("name", ["a-before", "z-after"])


def handler_for(change):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            changed = copy.deepcopy(request["object"])
            changed["metadata"]["labels"] = {"neighbour": "ran"}
            if changed["metadata"]["name"] != "probe":
                change(changed)
            patch = jsonpatch.make_patch(request["object"], changed).to_string().encode()
            response = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": {"uid": request["uid"], **response}}).encode())

    return Handler


@contextmanager
def serving(plane, change):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*plane.credentials.serving_pair("neighbour", ["127.0.0.1"]))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_for(change)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@pytest.fixture
def beside(plane, namespace):
    """Registers the neighbour for one new namespace, and gives the function that creates a Pod there."""
    with ExitStack() as stack:

        def register(name, change, mode="enforce", reinvocation="Never"):
            team, url = namespace(mode), stack.enter_context(serving(plane, change))
            entry = {
                "name": "neighbour.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "reinvocationPolicy": reinvocation,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team}},
                "clientConfig": {
                    "url": url,
                    "caBundle": base64.b64encode(plane.ca_file.read_bytes()).decode(),
                },
                "rules": [
                    {
                        "operations": ["CREATE"],
                        "apiGroups": [""],
                        "apiVersions": ["v1"],
                        "resources": ["pods"],
                    }
                ],
            }
            kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
            created = plane.api.create({**kind, "metadata": {"name": name}, "webhooks": [entry]})
            stack.callback(plane.api.delete, plane.api.path_of(created))
            probe = pod(container(), name="probe")
            wait_until(
                lambda: "labels" in plane.api.submit(probe, team, dry_run=True).body["metadata"], "it to run"
            )
            return lambda sent: plane.api.submit(sent, team)

        yield register


@either_order
def test_an_injected_sidecar_is_repaired(beside, name):
    create = beside(name, lambda each: each["spec"]["containers"].append(container("mesh", env={NVD: "all"})))

    result = create(gpu_pod(securityContext=PRIVILEGED)).json()

    assert env_of(result, 1) == {NVD: "void"}
    changes = result["metadata"]["annotations"]["gpu-warden.io/changes"]
    assert changes.count("[privileged]") == changes.count('[visible-devices] container "mesh"') == 1


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_validate_denies_what_a_webhook_does_after_our_last_pass(beside, mode):
    def insist(each):
        each["spec"]["containers"][0]["securityContext"] = PRIVILEGED

    answer = beside("z-after", insist, mode, reinvocation="IfNeeded")(gpu_pod())

    assert '[privileged] container "app"' in answer.message


def as_hami_does(each):
    each["spec"]["schedulerName"] = "hami-scheduler"
    app, logs = each["spec"]["containers"]
    app["resources"]["limits"].setdefault("nvidia.com/gpu", "1")
    app.setdefault("env", []).extend(
        [
            {"name": "CUDA_TASK_PRIORITY", "value": "0"},
            {"name": "GPU_CORE_UTILIZATION_POLICY", "value": "force"},
        ]
    )
    logs.setdefault("env", []).append({"name": NVD, "value": "none"})


@either_order
@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_what_hami_adds_is_kept(beside, name, mode):
    limits = {"nvidia.com/gpumem": "3000", "nvidia.com/priority": "0"}

    result = beside(name, as_hami_does, mode)(pod(container(limits=limits), container("logs"))).json()

    assert {key: value for key, value in env_of(result).items() if value} == {
        "CUDA_TASK_PRIORITY": "0",
        "GPU_CORE_UTILIZATION_POLICY": "force",
        **({"AMD_VISIBLE_DEVICES": "void"} if mode == "strict" else {}),
    }
    assert result["spec"]["runtimeClassName"] == "nvidia"
    assert env_of(result, 1)[NVD] == "void", "under the class that we inject, none is not safe"
    assert GPU.items() <= result["spec"]["containers"][0]["resources"]["limits"].items()


KAI_REFERENCE = {"name": NVD, "valueFrom": {"configMapKeyRef": {"name": "p-x-0", "key": NVD}}}


def as_kai_does(each):
    app = each["spec"]["containers"][0]
    app.setdefault("env", []).append(KAI_REFERENCE)
    app["envFrom"] = [{"configMapRef": {"name": "p-x-0-evar", "optional": True}}]


@either_order
def test_what_kai_adds_is_kept(beside, name):
    sent = pod(container(), annotations={"gpu-fraction": "0.5"}, schedulerName="kai-scheduler")

    answer = beside(name, as_kai_does)(sent)

    assert answer.json()["spec"]["containers"][0]["env"] == [KAI_REFERENCE]
    assert answer.warnings == []


def giving(count):
    def change(each):
        each["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": count}}

    return change


@pytest.mark.parametrize("mode", ["enforce", "strict"])
def test_our_void_goes_in_silence_when_a_later_webhook_adds_a_gpu(beside, mode):
    answer = beside("z-after", giving("1"), mode)(pod(container(), container("logs")))

    assert [each for each in answer.warnings if not each.startswith("[gpu-fit]")] == []
    assert NVD not in env_of(answer.json())
    assert env_of(answer.json(), 1)[NVD] == "void"
    assert answer.json()["spec"]["runtimeClassName"] == "nvidia"


def test_the_record_forgets_a_void_that_is_gone(beside):
    stored = beside("z-after", giving("1"))(pod(container(env={NVD: "all"}))).json()

    assert env_of(stored) == {}
    assert "void" not in stored["metadata"]["annotations"]["gpu-warden.io/changes"]


def test_an_authors_own_void_beside_a_gpu_is_still_told(beside):
    answer = beside("z-after", lambda _: None)(gpu_pod(env={NVD: "void"}))

    assert env_of(answer.json()) == {}
    assert "[visible-devices]" in answer.warnings[0]


def test_a_raised_count_restores_the_files_and_warns_of_the_arguments(plane, beside):
    create = beside("z-after", giving("2"))
    team = create(pod(container(), name="probe")).json()["metadata"]["namespace"]
    config = {"app.ini": "[a]\ngpu-id=0\n[b]\ngpu-id=1\n"}
    plane.api.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": config}, team
    )
    app = container(limits=GPU, args=["--gpu-ids=0,1"], volumeMounts=[{"name": "c", "mountPath": "/etc/app"}])

    answer = create(pod(app, volumes=[{"name": "c", "configMap": {"name": "c"}}]))

    assert {"--gpus=2", "--map=0=0,1=1"} <= set(answer.json()["spec"]["initContainers"][0]["args"])
    assert (
        '[gpu-indices] container "app": the GPU indices in its env or args were changed when it had '
        "only GPU 0, and cannot be restored now that it has 2; ask for all 2 in the manifest itself"
    ) in answer.warnings


def test_validate_denies_a_gpu_that_is_added_beside_our_void_after_our_last_pass(beside):
    def give_once_we_have_run_twice(each):
        app = each["spec"]["containers"][1]
        if len(each["spec"]["containers"]) == 2:
            each["spec"]["containers"].append(container("mesh"))
        else:
            app["resources"] = {"limits": GPU, "requests": GPU}

    create = beside("z-after", give_once_we_have_run_twice, reinvocation="IfNeeded")

    answer = create(pod(container(limits=GPU), container("second")))

    assert answer.status == 403
    assert f'container "second": {NVD} replaces the GPUs' in answer.message
