"""One reading of the cluster, for the commands that run once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from webhook.analysis.fleet.collections import (
    CLAIMS,
    COLLECTIONS,
    KINDS,
    NAMESPACED,
    NODES,
    OPENSHIFT_AUTOSCALER,
    Collection,
    key_of,
    list_path,
)
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.cluster import Inventory
from webhook.kube.client import ApiError, Client, ignoring
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy

# Karpenter marks its nodes, but may have none yet. Anyone may ask whether its API is served.
KARPENTER = "/apis/karpenter.sh"
_NOT_ENDED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


Failures = dict[str, str]
"""By resource, what to tell the user of a list that failed for another reason than a lack of permission."""


async def list_all(client: Client, collection: Collection, namespace: str = "") -> list[Json]:
    """Empty if the cluster does not serve it."""
    for path in collection.paths(namespace):
        with ignoring(404):
            # Nothing here reads managedFields, which can be half of an object.
            return [
                {**item, "metadata": {**item["metadata"], "managedFields": None}}
                async for item in client.items(path, collection.query)
            ]
    return []


async def list_permitted(client: Client, collection: Collection, namespace: str = "") -> list[Json] | None:
    """None if the user may not list it."""
    with ignoring(403):
        return await list_all(client, collection, namespace)
    return None


@contextmanager
def _optional(resource: str, failures: Failures) -> Iterator[None]:
    """A user may well be refused it, and an API such as Karpenter's may be broken for days."""
    try:
        with ignoring(403):
            yield
            failures.pop(resource, None)
    except ApiError as error:
        failures[resource] = f"{resource} were not read, as {error}"


async def read_fleet(client: Client, nodes: list[Json] | None, namespace: str) -> tuple[Fleet, Failures]:
    """One reading of what the view watches around these nodes. What was not listed is in `unreadable`.

    Quotas and LimitRanges that cannot be listed everywhere are read in `namespace`.
    """
    listed = {} if nodes is None else {NODES.kind: nodes}
    failures: Failures = {}
    for collection in COLLECTIONS:
        if collection is not NODES:
            with _optional(collection.resource, failures):
                listed[collection.kind] = await list_all(client, collection)
    for collection in NAMESPACED:
        if namespace and collection.kind not in listed:
            with _optional(collection.resource, failures):
                listed[collection.kind] = await list_all(client, collection, namespace)
    fleet = Fleet.from_objects(chain(*listed.values()), complete=True)
    with _optional("OpenShift's autoscaler status", failures):
        if await list_all(client, OPENSHIFT_AUTOSCALER):
            fleet = replace(fleet, autoscaler_seen=True)
    with _optional("Karpenter's API versions", failures):
        if await client.get(KARPENTER):
            fleet = replace(fleet, autoscaler_seen=True)
    return replace(fleet, unreadable=frozenset(KINDS.keys() - listed.keys())), failures


async def read_inventory(
    client: Client,
    policy: Policy,
    nodes: list[Json] | None,
    namespace: str = "",
    also: Callable[[Json], None] | None = None,
) -> Inventory:
    """Who holds what on these nodes, as far as the user may see.

    A `namespace` narrows the claims. `also` is shown each Pod.
    """
    fleet, failures = await read_fleet(client, nodes, namespace or client.namespace)
    claims = None
    with _optional(CLAIMS.resource, failures):
        claims = {key_of(each): each for each in await list_all(client, CLAIMS, namespace)}
    raw_nodes = {key_of(each): each for each in nodes or ()}
    inventory = Inventory(fleet.with_policy(policy), raw_nodes, claims, failures=failures)
    with ignoring(403):
        await add_pods(client, inventory, also=also)
    return inventory


async def add_pods(
    client: Client, inventory: Inventory, namespace: str = "", also: Callable[[Json], None] | None = None
) -> None:
    async for pod in client.items(list_path("pods", namespace), _NOT_ENDED):
        inventory.add(pod)
        if also:
            also(pod)
    inventory.has_every_pod = not namespace
