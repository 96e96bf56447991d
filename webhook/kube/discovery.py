"""The namespaced kinds that a cluster serves, by any name that kubectl accepts for them."""

from dataclasses import dataclass

from webhook.analysis.fleet.collections import list_path
from webhook.kube.client import Client
from webhook.model.pod.model import Json

_ALL_AT_ONCE = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True)
class ServedKind:
    group: str
    version: str
    kind: str
    resource: str
    aliases: tuple[str, ...]

    def is_called(self, typed: str) -> bool:
        """`deploy`, `Deployment`, `deployments.apps` and `deployments.v1.apps` all name one kind."""
        name, _, rest = typed.lower().partition(".")
        in_group = not rest or f"{self.group}.".startswith(f"{rest.removeprefix(f'{self.version}.')}.")
        return in_group and name in (self.resource, self.kind.lower(), *self.aliases)

    def path(self, namespace: str) -> str:
        return list_path(self.resource, namespace, self.group, self.version)


def _may_own_pods(resource: Json) -> bool:
    """Secrets are left out, so that not even an owner reference can make us read one."""
    return (
        resource["scope"] == "Namespaced" and "responseKind" in resource and resource["resource"] != "secrets"
    )


async def served_kinds(client: Client) -> dict[tuple[str, str], ServedKind]:
    """By group and kind, each in its best version, and the built-in ones first."""
    found: dict[tuple[str, str], ServedKind] = {}
    for root in ("/api", "/apis"):
        for group in (await client.request("GET", root, accept=_ALL_AT_ONCE)).get("items") or ():
            name = group["metadata"].get("name", "")
            for version in group.get("versions") or ():
                for each in version.get("resources") or ():
                    if _may_own_pods(each):
                        kind, aliases = each["responseKind"]["kind"], tuple(each.get("shortNames") or ())
                        served = ServedKind(name, version["version"], kind, each["resource"], aliases)
                        found.setdefault((name, kind), served)
    return found
