"""`gpu-warden serve` as a child of the sandbox."""

import json
import sys
from collections.abc import Mapping, Sequence
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from webhook.tools.demo import registration
from webhook.tools.demo.api import Api, Json
from webhook.tools.demo.control_plane import ControlPlane
from webhook.tools.demo.processes import free_port, wait_until

# No GPU has this profile, so a Pod that asks for it is valid exactly while some node offers it.
_MARKER_RESOURCE = "nvidia.com/mig-1g.999gb"
_MARKER_NODE = "sandbox-marker"


class Warden:
    """As a context manager it is started and registered; the four steps can also be taken singly."""

    def __init__(
        self,
        plane: ControlPlane,
        *,
        policy: str | Json | None = None,
        kubeconfig: Path | None = None,
        arguments: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._plane = plane
        self._env = plane.environment() | dict(env or {})
        self.port = free_port()
        self.metrics_port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.api = Api(self.port, plane.ca_file)
        self._name = f"gpu-warden-{self.port}"
        certificate, key = plane.credentials.serving_pair(self._name)
        self._command = [
            *(sys.executable, "-m", "webhook", "serve", "--host=127.0.0.1"),
            f"--port={self.port}",
            f"--metrics-port={self.metrics_port}",
            f"--tls-cert={certificate}",
            f"--tls-key={key}",
            f"--kubeconfig={kubeconfig or plane.kubeconfig}",
            *arguments,
        ]
        self.policy_file = plane.directory / f"{self._name}-policy.yaml"
        if policy is not None:
            self.policy_file.write_text(policy if isinstance(policy, str) else json.dumps(policy, indent=2))
            self._command.append(f"--policy={self.policy_file}")

    def __enter__(self) -> Self:
        self.start()
        self.register()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.unregister()

    def start(self, until: str = "/readyz") -> None:
        self.process = self._plane.supervisor.spawn(self._name, self._command, self._env)
        self.process.wait_until(lambda: self.api.answers(until))

    def stop(self) -> None:
        self.process.kill()

    def register(self) -> None:
        registration.register(self._plane, self.url)

    def unregister(self) -> None:
        registration.unregister(self._plane)

    def log(self) -> str:
        return self.process.log()

    def metrics(self) -> str:
        connection = HTTPConnection("127.0.0.1", self.metrics_port, timeout=60)
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    def wait_for_nodes(self) -> None:
        """Returns once the webhook has seen every change to Nodes so far, as a watch keeps their order."""
        offer = {_MARKER_RESOURCE: "1", "pods": "1"}
        self._plane.add_node(
            {
                "metadata": {"name": _MARKER_NODE, "labels": {"nvidia.com/mig.strategy": "mixed"}},
                "status": {"capacity": offer, "allocatable": offer},
            }
        )
        try:
            wait_until(self._knows_marker, "the webhook to see a new node")
        finally:
            self._plane.api.delete(f"/api/v1/nodes/{_MARKER_NODE}")
        wait_until(lambda: not self._knows_marker(), "the webhook to see a node go")

    def _knows_marker(self) -> bool:
        container = {"name": "marker", "image": "marker", "resources": {"limits": {_MARKER_RESOURCE: "1"}}}
        request = {
            "uid": "marker",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "namespace": "default",
            "operation": "CREATE",
            "userInfo": {"username": "sandbox"},
            "dryRun": True,
            "object": {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": "marker"},
                "spec": {"containers": [container]},
            },
        }
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        return bool(self.api.request("POST", "/mutate/enforce", review).json()["response"]["allowed"])
