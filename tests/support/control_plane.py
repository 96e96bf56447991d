"""The demo's control plane, with what tests need to stop its parts and to act as its users."""

import json
import secrets
import subprocess

from webhook.tools.demo import control_plane
from webhook.tools.demo.processes import SandboxError
from webhook.tools.demo.tools import tool


class ControlPlane(control_plane.ControlPlane):
    def stop(self, name):
        """Kills one program, such as `SCHEDULER`. Its start method brings it back."""
        if process := self.processes.pop(name, None):
            process.kill()

    def stop_api_server(self):
        self.stop("kube-apiserver")

    def kubectl(self, *arguments, stdin=None, check=True):
        return self._run("kubectl", arguments, stdin, check)

    def helm(self, *arguments, stdin=None, check=True):
        return self._run("helm", arguments, stdin, check)

    def _run(self, name, arguments, stdin, check):
        result = subprocess.run(
            [tool(name), *arguments],
            input=json.dumps(stdin) if isinstance(stdin, dict) else stdin or "",
            env=self.environment(),
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if check and result.returncode:
            raise SandboxError(f"{name} {' '.join(map(str, arguments))} failed:").with_details(result.stderr)
        return result

    def token_for(self, namespace, service_account, bound_to=None):
        """A real token. Bound to a Pod that has a node, it carries that node's name."""
        spec = {"expirationSeconds": 24 * 3600}
        if bound_to:
            name = bound_to["metadata"]["name"]
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": bound_to["kind"], "name": name}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return self.api.request("POST", path, {"spec": spec}).json()["status"]["token"]

    def kubeconfig_for(self, namespace, service_account, bound_to=None):
        token = self.token_for(namespace, service_account, bound_to)
        return self.write_kubeconfig(f"{service_account}-{secrets.token_hex(3)}", token, namespace)
