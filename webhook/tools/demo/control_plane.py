"""Real etcd, kube-apiserver, controller-manager and scheduler on loopback."""

import base64
import json
import os
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from webhook.model.pod.model import Json
from webhook.model.policy.modes import MODE_LABEL
from webhook.tools.demo.api import Api
from webhook.tools.demo.credentials import Credentials
from webhook.tools.demo.processes import Process, Supervisor, free_port
from webhook.tools.demo.tools import fetch_control_plane, tool

CONTROLLER_MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"

# The user's own settings for these programs must not lead them to another cluster.
_FOREIGN_SETTINGS = ("ETCD_", "HELM_", "KUBE")


class ControlPlane:
    """A context manager. Everything it writes is under `directory`, which goes with it."""

    def __init__(
        self,
        *,
        controllers: bool = False,
        scheduler: bool = False,
        api_server_flags: Sequence[str] = (),
        api_server_names: Sequence[str] = (),
    ) -> None:
        self._with_controllers = controllers
        self._with_scheduler = scheduler
        self._api_server_flags = api_server_flags
        self._api_server_names = api_server_names
        self.processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        fetch_control_plane()
        self.supervisor = Supervisor()
        try:
            self._start()
        except BaseException:
            self.supervisor.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.supervisor.close()

    def _start(self) -> None:
        self.directory = self.supervisor.directory
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.credentials = Credentials(self.directory)
        self.ca_file = self.credentials.ca_file
        self._serving = self.credentials.serving_pair(
            "kube-apiserver", ["kubernetes.default.svc", "10.96.0.1", *self._api_server_names]
        )
        self.token = secrets.token_hex(16)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self.api = Api(self.port, self.ca_file, self.token)
        self._start_etcd()
        self.start_api_server()
        # The API server makes this namespace last, a moment after it is ready.
        self.processes["kube-apiserver"].wait_until(lambda: self.api.answers("/api/v1/namespaces/default"))
        self._add_default_service_account("default")
        if self._with_controllers:
            self.start_controllers()
        if self._with_scheduler:
            self.start_scheduler()

    def _launch(self, name: str, *flags: str, **env: str) -> Process:
        if name not in self.processes:
            self.processes[name] = self.supervisor.spawn(name, [tool(name), *flags], self.environment() | env)
        return self.processes[name]

    def _start_etcd(self) -> None:
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._launch(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",  # a lone member waits out one election at start-up
            "--election-timeout=100",
            ETCD_UNSUPPORTED_ARCH="arm64",
        )

    def start_api_server(self) -> None:
        certificate, key = self._serving
        server = self._launch(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--authorization-mode=Node,RBAC",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--allow-privileged",
            # It taints each new node as not ready, and no controller here would lift that.
            "--disable-admission-plugins=TaintNodesByCondition",
            *self._api_server_flags,
        )
        server.wait_until(lambda: self.api.answers("/readyz"))

    def start_controllers(self) -> None:
        self._launch(
            CONTROLLER_MANAGER,
            *self._component_flags(),
            f"--root-ca-file={self.ca_file}",
            # Simulated nodes send no heartbeats, so this controller would evict their Pods.
            "--controllers=*,-node-lifecycle-controller",
        )

    def start_scheduler(self) -> None:
        self._launch(SCHEDULER, *self._component_flags())

    def _component_flags(self) -> list[str]:
        return [
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]

    def environment(self) -> dict[str, str]:
        """For a client that must reach this cluster, and must leave the user's own files alone."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN_SETTINGS)
        }
        return inherited | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "kubectl"),
            "KUBERC": "off",
            "TMPDIR": str(self.directory),
            **{f"HELM_{kind}_HOME": str(self.directory / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        }

    def write_kubeconfig(self, name: str, token: str, namespace: str = "default") -> Path:
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "sandbox", "cluster": {"server": self.url, "certificate-authority-data": authority}}
            ],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [
                {"name": "sandbox", "context": {"cluster": "sandbox", "user": name, "namespace": namespace}}
            ],
            "current-context": "sandbox",
        }
        path = self.directory / f"{name}.kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def create_namespace(self, name: str, mode: str | None = None, labels: Json | None = None) -> str:
        labels = ({MODE_LABEL: mode} if mode is not None else {}) | (labels or {})
        self.api.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
        )
        self._add_default_service_account(name)
        return name

    def _add_default_service_account(self, namespace: str) -> None:
        self.api.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, namespace
        )

    def add_runtime_class(self, name: str = "nvidia") -> None:
        self.api.apply(
            {
                "apiVersion": "node.k8s.io/v1",
                "kind": "RuntimeClass",
                "metadata": {"name": name},
                "handler": name,
            }
        )

    def add_node(self, node: Json) -> None:
        """Registers a Node that no kubelet backs. It is Ready unless its status says otherwise."""
        status = {"conditions": [{"type": "Ready", "status": "True"}], **node.get("status", {})}
        self.api.create({"apiVersion": "v1", "kind": "Node", **node, "status": status})

    def set_nodes(self, nodes: Iterable[Json]) -> None:
        self.api.delete("/api/v1/nodes")
        for node in nodes:
            self.add_node(node)
