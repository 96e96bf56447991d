"""Tells the API server to call a webhook on loopback, and waits until it does."""

import base64
import secrets

from webhook.admission.engine import scope
from webhook.model.pod.model import Json
from webhook.model.policy.modes import Mode
from webhook.tools.demo.control_plane import ControlPlane
from webhook.tools.demo.processes import wait_until

_NAME = "gpu-warden-sandbox"
_KINDS = {"mutate": "MutatingWebhookConfiguration", "validate": "ValidatingWebhookConfiguration"}
_CANARY = "canary.gpu-warden.io"
_RULES = {
    "mutate": scope.NEW_PODS + scope.POD_UPDATES + scope.WORKLOAD_CHANGES,
    "validate": scope.NEW_PODS + scope.POD_UPDATES + scope.POD_STATUS,
}
_COMMON = {"admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun", "failurePolicy": "Fail"}


def register(plane: ControlPlane, url: str) -> None:
    """Replaces any earlier registration. Every mode fails closed here, so that a fault shows."""
    authority = base64.b64encode(plane.ca_file.read_bytes()).decode()
    serial = f"n{secrets.token_hex(4)}"

    def entry(route: str, mode: Mode, name: str, namespaces: list[Json], rules: list[Json]) -> Json:
        return {
            **_COMMON,
            **({"reinvocationPolicy": "IfNeeded"} if route == "mutate" else {}),
            "name": f"{name}.gpu-warden.io",
            "clientConfig": {"url": f"{url}/{route}/{mode}", "caBundle": authority},
            "namespaceSelector": {"matchExpressions": namespaces},
            "rules": rules,
        }

    for route in _KINDS:
        entries = [entry(route, mode, mode, scope.namespaces_in(mode), _RULES[route]) for mode in Mode]
        if route == "validate":
            # Open, as in the chart: a namespace must be free to change its label whatever else is broken.
            label = entry(route, Mode.ENFORCE, "mode-label", scope.UNKNOWN_MODE, scope.NAMESPACE_CHANGES)
            entries.append(label | {"failurePolicy": "Ignore"})
        plane.api.apply({**_configuration(route), "webhooks": [*entries, _canary(route, serial)]})
    wait_until(lambda: all(serial in _canary_refusal(plane, route) for route in _KINDS), "the registration")


def unregister(plane: ControlPlane) -> None:
    for route in _KINDS:
        plane.api.delete(plane.api.path_of(_configuration(route)))
    wait_until(lambda: not any(_CANARY in _canary_refusal(plane, route) for route in _KINDS), "its removal")


def _configuration(route: str) -> Json:
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": _KINDS[route],
        "metadata": {"name": _NAME},
    }


def _canary(route: str, serial: str) -> Json:
    """An entry that cannot be called. Its name in a refusal shows which configuration is in force."""
    return {
        **_COMMON,
        "name": f"{serial}.{_CANARY}",
        "clientConfig": {"service": {"namespace": "default", "name": "no-such-service"}},
        "objectSelector": {"matchLabels": {_CANARY: route}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
        ],
    }


def _canary_refusal(plane: ControlPlane, route: str) -> str:
    marked = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "canary", "labels": {_CANARY: route}},
    }
    return plane.api.submit(marked, dry_run=True).message
