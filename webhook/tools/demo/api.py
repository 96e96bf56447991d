"""Synchronous calls to an API server, in raw JSON."""

import http.client
import json
import re
import ssl
from pathlib import Path
from typing import Any, NamedTuple

from webhook.model.pod.model import Json
from webhook.tools.demo.processes import SandboxError

_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class Response(NamedTuple):
    status: int
    body: Any
    warnings: list[str]

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def message(self) -> str:
        """Why the request was refused; empty if it was not."""
        if self.ok:
            return ""
        return str(self.body.get("message", "") if isinstance(self.body, dict) else self.body)

    def json(self) -> Json:
        """The object, or an error if the request was refused."""
        if not self.ok:
            raise SandboxError(f"the API server answered {self.status}: {self.message}")
        body: Json = self.body
        return body


class Api:
    """`request` and `submit` return refusals. The other verbs raise on one."""

    def __init__(self, port: int, ca_file: Path, token: str = "") -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._resources: dict[tuple[str, str], Json] = {}

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Response:
        connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=60)
        try:
            data = None if body is None else json.dumps(body).encode()
            connection.request(method, path, data, {**self._headers, "Content-Type": content_type})
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        finally:
            connection.close()
        is_json = "json" in response.headers.get("Content-Type", "")
        quoted = _WARNING.findall(", ".join(response.headers.get_all("Warning", [])))
        warnings = [re.sub(r"\\(.)", r"\1", warning).encode("latin-1").decode() for warning in quoted]
        return Response(response.status, json.loads(text) if is_json else text, warnings)

    def answers(self, path: str) -> bool:
        try:
            return self.request("GET", path).ok
        except (OSError, http.client.HTTPException):
            return False

    def submit(self, manifest: Json, namespace: str | None = None, *, dry_run: bool = False) -> Response:
        query = "?dryRun=All" if dry_run else ""
        return self.request("POST", self.collection_of(manifest, namespace) + query, manifest)

    def create(self, manifest: Json, namespace: str | None = None) -> Json:
        return self.submit(manifest, namespace).json()

    def apply(self, manifest: Json, namespace: str | None = None) -> Json:
        path = f"{self.path_of(manifest, namespace)}?fieldManager=sandbox&force=true"
        return self.request("PATCH", path, manifest, "application/apply-patch+yaml").json()

    def get(self, path: str) -> Json:
        return self.request("GET", path).json()

    def patch(self, path: str, changes: Json) -> Json:
        return self.request("PATCH", path, changes, "application/merge-patch+json").json()

    def delete(self, path: str) -> None:
        """Deletes an object or a collection at once, as no kubelet is there to confirm. Absent is fine."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        response = self.request("DELETE", path, options)
        if response.status != 404:
            response.json()

    def path_of(self, manifest: Json, namespace: str | None = None) -> str:
        return f"{self.collection_of(manifest, namespace)}/{manifest['metadata']['name']}"

    def collection_of(self, manifest: Json, namespace: str | None = None) -> str:
        version, kind = manifest["apiVersion"], manifest["kind"]
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (version, kind) not in self._resources:
            for found in self.get(root)["resources"]:
                if "/" not in found["name"]:
                    self._resources[version, found["kind"]] = found
        resource = self._resources[version, kind]
        if resource["namespaced"]:
            root += f"/namespaces/{namespace or manifest['metadata'].get('namespace', 'default')}"
        return f"{root}/{resource['name']}"
