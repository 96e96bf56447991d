"""The caBundle of each webhook entry that calls our Service."""

import base64
from collections.abc import Iterator, Sequence

from certs.api import FIELD_MANAGER, TIMEOUT, ApiCalls, Json
from certs.tls import CertificateError

_GROUP = "/apis/admissionregistration.k8s.io/v1"
# These hand the caBundle to someone else. Old replicas must not fight them while an upgrade rolls out.
_OTHER_OWNERS = ("gpu-warden.io/external-ca-bundle", "cert-manager.io/inject-ca-from")


class Registrations:
    def __init__(
        self, api: ApiCalls, service: str, namespace: str, mutating: Sequence[str], validating: Sequence[str]
    ) -> None:
        self.api = api
        self.host = f"{service}.{namespace}.svc"
        """The name that the API server verifies."""
        self.paths = [
            *(f"{_GROUP}/mutatingwebhookconfigurations/{name}" for name in mutating),
            *(f"{_GROUP}/validatingwebhookconfigurations/{name}" for name in validating),
        ]
        self._service = (service, namespace)
        self._configurations: dict[str, Json] = {}

    @property
    def bundles(self) -> set[bytes]:
        """As last read or written. Empty if nothing calls the Service."""
        return {bundle for found in self._configurations.values() for _, bundle in self._entries(found)}

    async def read(self) -> None:
        found = {path: await self.api.get(path, timeout=TIMEOUT) for path in self.paths}
        self._configurations = {path: one for path, one in found.items() if one}

    async def publish(self, bundle: bytes) -> bool:
        """Whether anything had to change. Fails with a conflict if a configuration changed since `read`."""
        value = base64.b64encode(bundle).decode()
        changed = False
        for path, configuration in self._configurations.items():
            edits = [
                {"op": "add", "path": f"/webhooks/{position}/clientConfig/caBundle", "value": value}
                for position, present in self._entries(configuration)
                if present != bundle
            ]
            if not edits:
                continue
            metadata = configuration["metadata"]
            for annotation in _OTHER_OWNERS:
                if annotation in metadata.get("annotations", ()):
                    raise CertificateError(
                        f"{metadata['name']} has the annotation {annotation}, so its caBundle is left alone; "
                        "remove that, or serve with --tls-cert and --tls-key"
                    )
            guard = {
                "op": "replace",
                "path": "/metadata/resourceVersion",
                "value": metadata["resourceVersion"],
            }
            self._configurations[path] = await self.api.request(
                "PATCH",
                path,
                [guard, *edits],
                query=FIELD_MANAGER,
                content_type="application/json-patch+json",
                timeout=TIMEOUT,
            )
            changed = True
        return changed

    def _entries(self, configuration: Json) -> Iterator[tuple[int, bytes]]:
        for position, entry in enumerate(configuration.get("webhooks") or ()):
            target = entry["clientConfig"]
            service = target.get("service", {})
            if (service.get("name"), service.get("namespace")) == self._service:
                yield position, base64.b64decode(target.get("caBundle", ""))
