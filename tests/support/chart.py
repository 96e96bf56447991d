"""The chart, installed by real Helm, with its replicas as local processes.

No kubelet runs here, so two things are stood in for: the Service becomes an ExternalName for
localhost, and volumes become folders. Every other object is as the chart ships it.
"""

import base64
import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import yaml

from tests.support.builders import pod
from webhook.model.pod.annotations import CHANGES
from webhook.tools.demo.processes import free_port, wait_until
from webhook.tools.demo.tools import kubernetes_version, tool

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "chart"
CONFIGURATIONS = ("mutatingwebhookconfigurations", "validatingwebhookconfigurations")


def helm_template(values=None, name="gpu-warden", namespace="gpu-warden"):
    where = [name, CHART, f"--namespace={namespace}", f"--kube-version={kubernetes_version()}"]
    command = [tool("helm"), "template", *where, "--values=-"]
    return subprocess.run(
        command, input=json.dumps(values or {}), capture_output=True, text=True, check=False
    )


def render(values=None, **release):
    """The chart's objects, with no cluster."""
    result = helm_template(values, **release)
    assert result.returncode == 0, result.stderr
    return [found for found in yaml.load_all(result.stdout, yaml.CSafeLoader) if found]


def plain_pod(container=None, spec=None, metadata=None):
    """A Pod that asks for nothing, with these fields added."""
    app = {"name": "app", "image": "app:1", **(container or {})}
    return pod(app, name="app", metadata=metadata, **(spec or {}))


def debug(plane, namespace, name, container=None):
    """Tries to add an ephemeral container, as `kubectl debug` does."""
    added = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "debug:1", **(container or {})}]}}
    return change(plane, namespace, f"{name}/ephemeralcontainers", added)


def change(plane, namespace, name, patch, api=None):
    """Tries an update of a Pod, as a dry run."""
    path = f"/api/v1/namespaces/{namespace}/pods/{name}?dryRun=All"
    return (api or plane.api).request("PATCH", path, patch, "application/strategic-merge-patch+json")


def with_mark(plane, namespace, manifest):
    """Tries to create a Pod that says that it has been reviewed, as a copy of a stored one does."""
    annotations = manifest["metadata"].get("annotations", {}) | {CHANGES: ""}
    marked = {**manifest, "metadata": {**manifest["metadata"], "annotations": annotations}}
    return plane.api.submit(marked, namespace, dry_run=True)


def waits(response):
    """With every replica down: whether the request was refused for want of an answer."""
    assert response.ok or "connection refused" in response.message, response.message
    return not response.ok


GPU = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
PRIVILEGED = {"securityContext": {"privileged": True}}


class Replica:
    def __init__(self, process, port, metrics_port):
        self.process = process
        self.port = port
        self.metrics_port = metrics_port

    def _get(self, path):
        connection = HTTPConnection("127.0.0.1", self.metrics_port, timeout=60)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError:
            return 0, ""
        finally:
            connection.close()

    def is_ready(self):
        return self._get("/readyz")[0] == 200

    def wait_until_ready(self):
        self.process.wait_until(self.is_ready)

    def metrics(self):
        return self._get("/metrics")[1]

    def reviews(self, route):
        counts = re.findall(
            rf'^gpu_warden_reviews_total{{.*route="{route}".*}} (\S+)', self.metrics(), re.MULTILINE
        )
        return sum(map(float, counts))


class Release:
    """As a context manager it is installed, with no replica running, and then uninstalled.

    The Service leads to `port` on loopback. `name` must start with gpu-warden.
    """

    def __init__(self, plane, values=None, *, name="gpu-warden", namespace="gpu-warden", port=None):
        self.plane = plane
        self.values = values or {}
        self.name = name
        self.namespace = namespace
        self.port = port or free_port()
        self.replicas = []
        self.root = plane.directory / f"release-{self.port}"
        """Stands for the container's root: the volumes lie under it."""
        self.policy_file = self.root / "etc/gpu-warden/policy/policy.yaml"

    def __enter__(self):
        self.install()
        return self

    def __exit__(self, *_):
        self.stop_replicas()
        self.uninstall()

    def install(self):
        self.plane.create_namespace(self.namespace)
        self._helm("install")
        self.adopt()

    def adopt(self):
        """Leads the installed Service to loopback, and lays out what a replica needs."""
        service = f"/api/v1/namespaces/{self.namespace}/services/{self.name}"
        self.plane.api.patch(service, {"spec": {"type": "ExternalName", "externalName": "localhost"}})
        account = self.pod_spec()["serviceAccountName"]
        self.kubeconfig = self.plane.kubeconfig_for(self.namespace, account)
        self.sync_volumes()

    def upgrade(self, values=None, flags=()):
        """`values` replace the earlier ones. Running replicas see the new volumes."""
        self.values = self.values if values is None else values
        self._helm("upgrade", *flags)
        self.sync_volumes()

    def uninstall(self):
        self.plane.helm("uninstall", self.name, f"--namespace={self.namespace}", "--ignore-not-found")
        wait_until(lambda: not any(self._refusals()), "the API server to drop the webhooks")

    def _helm(self, verb, *flags):
        self.plane.helm(
            *(verb, self.name, CHART, f"--namespace={self.namespace}", "--values=-"),
            f"--set=service.port={self.port}",
            *flags,
            stdin=json.dumps(self.values),
        )

    def pod_spec(self):
        path = f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{self.name}"
        return self.plane.api.get(path)["spec"]["template"]["spec"]

    def configurations(self):
        """The mutating and the validating one, as stored."""
        root = "/apis/admissionregistration.k8s.io/v1"
        return [self.plane.api.get(f"{root}/{resource}/{self.name}") for resource in CONFIGURATIONS]

    def sync_volumes(self):
        """Does the kubelet's part: writes the mounted ConfigMaps and Secrets as they are now."""
        spec = self.pod_spec()
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in self._files(volumes[mount["name"]]).items():
                (folder / ".new").write_bytes(content)
                (folder / ".new").replace(folder / name)

    def _files(self, volume):
        root = f"/api/v1/namespaces/{self.namespace}"
        if source := volume.get("secret"):
            data = self.plane.api.get(f"{root}/secrets/{source['secretName']}")["data"]
            files = {key: base64.b64decode(value) for key, value in data.items()}
        else:
            source = volume["configMap"]
            data = self.plane.api.get(f"{root}/configmaps/{source['name']}")["data"]
            files = {key: value.encode() for key, value in data.items()}
        return {item["path"]: files[item["key"]] for item in source["items"]} if "items" in source else files

    def arguments(self):
        """The Deployment's own, with its paths under `root`."""
        return [each.replace("=/", f"={self.root}/") for each in self.pod_spec()["containers"][0]["args"]]

    def start_replica(self, *extra, port=None, wait=True, env=None):
        """Runs one under the ServiceAccount, by default on the port that the Service leads to."""
        port, metrics_port = port or self.port, free_port()
        local = ["--host=127.0.0.1", f"--port={port}", f"--metrics-port={metrics_port}"]
        command = [sys.executable, "-m", "webhook", *self.arguments(), f"--kubeconfig={self.kubeconfig}"]
        process = self.plane.supervisor.spawn(
            f"replica-{metrics_port}", [*command, *local, *extra], self.plane.environment() | (env or {})
        )
        self.replicas.append(Replica(process, port, metrics_port))
        if wait:
            self.replicas[-1].wait_until_ready()
        return self.replicas[-1]

    def stop_replicas(self):
        while self.replicas:
            self.replicas.pop().process.kill()

    def _refusals(self):
        """What becomes of a Pod that waits for /mutate, and of one that waits for /validate."""
        refusals = []
        for mode, container in (("strict", {}), ("enforce", PRIVILEGED)):
            namespace = self.plane.create_namespace(f"release-canary-{mode}", mode)
            refusals.append(self.plane.api.submit(plain_pod(container), namespace, dry_run=True).message)
        return refusals

    def wait_until_blocking(self):
        """With no replica: returns once the API server has loaded both configurations."""
        entries = ('failed calling webhook "new-pods.', 'failed calling webhook "guarded.')
        wait_until(
            lambda: all(map(str.__contains__, self._refusals(), entries)),
            "the API server to load the webhooks",
        )

    def wait_until_serving(self):
        """Returns once the API server calls a replica, and trusts it, on both routes."""

        def reviews():
            return [sum(each.reviews(route) for each in self.replicas) for route in ("mutate", "validate")]

        def serving():
            before = reviews()
            admitted = not any(self._refusals())
            return admitted and all(now > then for now, then in zip(reviews(), before, strict=True))

        wait_until(serving, "the API server to call the replicas")
