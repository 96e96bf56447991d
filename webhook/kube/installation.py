"""What the cluster's own gpu-warden is set to, so that a preview agrees with it."""

from dataclasses import dataclass, field

from webhook.admission.engine.catalog import policy_in
from webhook.kube.client import ApiError, Client, ignoring
from webhook.model.errors import UserError
from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import mapping, objects
from webhook.model.policy.load import CONFIG_MAP_KEY
from webhook.model.policy.modes import NEVER_CHECKED
from webhook.model.policy.settings import Policy
from webhook.model.text.source import Source

_NAME = "gpu-warden"
_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"
_BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"


@dataclass
class Installation:
    policy: Policy = field(default_factory=Policy)
    policy_origin: str = ""
    """The ConfigMap, as namespace/name, if the policy came from one."""
    never_checked: frozenset[str] = frozenset([NEVER_CHECKED])
    gap: str = ""
    """Why the default policy stands in for one that may be installed."""
    is_switched_off: bool = False
    """It is installed, and its webhook configuration has been deleted."""
    is_default_policy: bool = True
    entries: list[Json] | None = None
    """Of its mutating configuration. None if the user may not list those."""
    home: Json = field(default_factory=dict)
    """The namespace and name of its Service, Deployment and ConfigMap. Empty if they were not found."""


def _excluded(entry: Json) -> set[str]:
    return {
        name
        for each in objects(mapping(entry, "namespaceSelector").get("matchExpressions"))
        if (each["key"], each["operator"]) == ("kubernetes.io/metadata.name", "NotIn")
        for name in each["values"]
    }


async def _ours(client: Client, path: str) -> list[Json] | None:
    """None if the user may not list them."""
    with ignoring(403):
        return [
            each async for each in client.items(path, {"labelSelector": f"app.kubernetes.io/name={_NAME}"})
        ]
    return None


async def webhook_entries(client: Client, kind: str) -> list[Json] | None:
    """Of our `mutating` or `validating` configuration."""
    listed = await _ours(client, _CONFIGURATIONS.format(kind))
    return listed and objects(listed[0].get("webhooks"))


def _bound_account(bindings: list[Json]) -> Json | None:
    """The webhook's ServiceAccount has the name of its binding, and of its ConfigMap.

    The agent's and the probe's are named likewise, with a suffix.
    """
    for binding in sorted(bindings, key=lambda each: len(each["metadata"]["name"])):
        for subject in objects(binding.get("subjects")):
            if (subject["kind"], subject["name"]) == ("ServiceAccount", binding["metadata"]["name"]):
                return subject
    return None


async def read_installation(client: Client, chosen: Policy | None) -> Installation:
    """A policy that the user has `chosen` takes the place of the installed one.

    The webhook's configuration says where to look, and after the off switch its ClusterRoleBinding.
    A search for ConfigMaps could find a tenant's.
    """
    found = Installation(entries=await webhook_entries(client, "mutating"))
    home: Json | None = {}  # empty for the chart's usual place, None if nothing is installed
    if entries := found.entries:
        found.never_checked |= set.intersection(*map(_excluded, entries))
        home = mapping(entries[0], "clientConfig", "service")
    elif entries is not None and (bindings := await _ours(client, _BINDINGS)) is not None:
        home = _bound_account(bindings)
        if home:
            found.is_switched_off = True
            found.never_checked |= {home["namespace"]}
    found.home = home or {}
    if chosen is not None:
        found.policy, found.is_default_policy = chosen, False
    elif home is not None:
        await _read_policy(client, home.get("namespace", _NAME), home.get("name", _NAME), found)
    return found


async def _read_policy(client: Client, namespace: str, name: str, found: Installation) -> None:
    origin = f"{namespace}/{name}"
    try:
        config_map = await client.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}")
        if (text := mapping(config_map, "data").get(CONFIG_MAP_KEY)) is None:
            raise UserError(f"there is no ConfigMap {origin} with a {CONFIG_MAP_KEY}")
        found.policy = policy_in(Source(origin, text))
        found.policy_origin, found.is_default_policy = origin, False
    except UserError as error:
        refused = isinstance(error, ApiError) and error.status == 403
        why = "you may not read the installed one" if refused else error
        found.gap = f"the default policy was used, as {why}; pass the cluster's with --policy FILE"
