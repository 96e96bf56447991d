"""What the cluster's own gpu-warden is set to, so that a preview agrees with it."""

from dataclasses import dataclass, field

from webhook.admission.engine.catalog import policy_in
from webhook.kube.client import ApiError, Client, ignoring
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects
from webhook.model.policy.modes import NEVER_CHECKED
from webhook.model.policy.settings import Policy
from webhook.model.text.source import Source

_NAME = "gpu-warden"
_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_POLICY_KEY = "policy.yaml"


@dataclass
class Installation:
    policy: Policy = field(default_factory=Policy)
    policy_origin: str = ""
    """The ConfigMap, as namespace/name, if the policy came from one."""
    never_checked: frozenset[str] = frozenset([NEVER_CHECKED])
    gap: str = ""
    """Why the default policy stands in for one that may be installed."""


def _excluded(entry: Json) -> set[str]:
    return {
        name
        for each in objects(mapping(entry, "namespaceSelector").get("matchExpressions"))
        if (each["key"], each["operator"]) == ("kubernetes.io/metadata.name", "NotIn")
        for name in each["values"]
    }


async def read_installation(client: Client, chosen: Policy | None) -> Installation:
    """A policy that the user has `chosen` takes the place of the installed one.

    The webhook's configuration says where to look. A search for ConfigMaps could find a tenant's.
    """
    found, listed = Installation(), None
    with ignoring(403):
        ours = {"labelSelector": f"app.kubernetes.io/name={_NAME}"}
        listed = [each async for each in client.items(_CONFIGURATIONS, ours)]
    entries = objects(listed[0].get("webhooks")) if listed else []
    if entries:
        found.never_checked |= set.intersection(*map(_excluded, entries))
    if chosen is not None:
        found.policy = chosen
    elif entries or listed is None:
        service = mapping(entries[0], "clientConfig", "service") if entries else {}
        await _read_policy(client, service.get("namespace", _NAME), service.get("name", _NAME), found)
    return found


async def _read_policy(client: Client, namespace: str, name: str, found: Installation) -> None:
    origin = f"{namespace}/{name}"
    try:
        config_map = await client.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}")
        if (text := mapping(config_map, "data").get(_POLICY_KEY)) is None:
            raise UserError(f"there is no ConfigMap {origin} with a {_POLICY_KEY}")
        found.policy = policy_in(Source(origin, text))
        found.policy_origin = origin
    except UserError as error:
        refused = isinstance(error, ApiError) and error.status == 403
        why = "you may not read the installed one" if refused else error
        found.gap = f"the default policy was used, as {why}; pass the cluster's with --policy FILE"
