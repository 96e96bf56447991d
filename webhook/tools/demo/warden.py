"""`gpu-warden serve` as a child of the sandbox."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from webhook.model.pod.model import Json
from webhook.tools.demo import registration
from webhook.tools.demo.api import Api
from webhook.tools.demo.control_plane import ControlPlane
from webhook.tools.demo.processes import free_port


class Warden:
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

    def start(self, until: str = "/readyz") -> None:
        self.process = self._plane.supervisor.spawn(self._name, self._command, self._env)
        self.process.wait_until(lambda: self.api.answers(until))

    def register(self) -> None:
        registration.register(self._plane, self.url)
