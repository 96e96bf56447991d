"""The Secret in which replicas agree on one CA and one certificate."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

from certs.api import FIELD_MANAGER, TIMEOUT, ApiCalls, Json
from certs.tls import CertificateError

RENEW_ANNOTATION = "gpu-warden.io/renew"
_OURS = "gpu-warden.io/self-managed"


class Stored(NamedTuple):
    data: dict[str, bytes]
    renew: str
    version: str


class Store:
    def __init__(self, api: ApiCalls, namespace: str, name: str) -> None:
        self.path = f"/api/v1/namespaces/{namespace}/secrets/{name}"
        self._api = api
        self._name = name

    async def read(self) -> Stored:
        secret = await self._api.get(self.path, timeout=TIMEOUT) or await self._create()
        annotations = secret["metadata"].get("annotations") or {}
        data = {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}
        # Either mark will do, so that damage to one of them is repaired like any other.
        is_ours = not any(data.values()) or _OURS in annotations or "ca.key" in data
        if not is_ours or secret.get("type") != "Opaque" or "cert-manager.io/certificate-name" in annotations:
            raise CertificateError(
                f"the Secret {self._name} belongs to someone else and is left alone; delete it, name "
                "another with --tls-secret, or mount it and pass --tls-cert and --tls-key"
            )
        return Stored(data, annotations.get(RENEW_ANNOTATION, ""), secret["metadata"]["resourceVersion"])

    async def write(self, data: Mapping[str, bytes], over: Stored) -> None:
        """Fails with a conflict if another replica wrote first."""
        patch = {
            "metadata": {
                "resourceVersion": over.version,
                "annotations": {_OURS: "true", RENEW_ANNOTATION: None},
            },
            "data": {key: base64.b64encode(value).decode() for key, value in data.items()},
        }
        await self._patch(patch, "application/merge-patch+json")

    async def _create(self) -> Json:
        # Unlike a POST, an apply names the object, so RBAC can limit `create` to this one Secret.
        # It holds no data: if another replica has just filled the Secret, this changes nothing.
        empty = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self._name}}
        return await self._patch(empty, "application/apply-patch+yaml")

    async def _patch(self, body: Any, content_type: str) -> Json:
        return await self._api.request(
            "PATCH", self.path, body, query=FIELD_MANAGER, content_type=content_type, timeout=TIMEOUT
        )
