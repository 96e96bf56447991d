"""One reading of the cluster, for the commands that run once."""

from contextlib import suppress
from dataclasses import replace

from webhook.analysis.fleet.collections import CLAIMS, COLLECTIONS, NODES, QUOTAS, Collection, key_of
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.cluster import Inventory
from webhook.kube.client import ApiError, Client
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy

# Karpenter marks its nodes, but may have none yet. Anyone may ask whether its API is served.
KARPENTER = "/apis/karpenter.sh"
_NOT_ENDED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


async def list_all(client: Client, collection: Collection, namespace: str = "") -> list[Json]:
    """Empty if the cluster does not serve it."""
    for path in collection.paths(namespace):
        try:
            # Nothing here reads managedFields, which can be half of an object.
            return [
                {**item, "kind": collection.kind, "metadata": {**item["metadata"], "managedFields": None}}
                async for page in client.pages(path, collection.query)
                for item in page["items"]
            ]
        except ApiError as error:
            if error.status != 404:
                raise
    return []


async def list_permitted(client: Client, collection: Collection, namespace: str = "") -> list[Json] | None:
    """None if the user may not list it."""
    try:
        return await list_all(client, collection, namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def _read_around(client: Client, nodes: list[Json] | None, namespace: str) -> Fleet:
    """The fleet of these nodes. A user may well be refused the other kinds."""
    found, unreadable = list(nodes or ()), {NODES.kind} if nodes is None else set()
    for collection in COLLECTIONS:
        try:
            found += await list_all(client, collection) if collection is not NODES else ()
        except ApiError:
            unreadable.add(collection.kind)
    if namespace and QUOTAS.kind in unreadable:
        with suppress(ApiError):
            found += await list_all(client, QUOTAS, namespace)
            unreadable.remove(QUOTAS.kind)
    fleet = Fleet.from_objects(found, complete=True)
    karpenter = None
    with suppress(ApiError):
        karpenter = await client.get(KARPENTER)
    return replace(
        fleet, autoscaler_seen=fleet.autoscaler_seen or bool(karpenter), unreadable=frozenset(unreadable)
    )


async def read_fleet(client: Client, namespace: str = "") -> Fleet:
    """One reading of what the view watches. What the user may not list is in `unreadable`.

    Quotas that cannot be listed everywhere are read in `namespace`.
    """
    return await _read_around(client, await list_permitted(client, NODES), namespace)


async def read_inventory(
    client: Client, policy: Policy, nodes: list[Json] | None, namespace: str = ""
) -> Inventory:
    """Who holds what on these nodes, as far as the user may see. A `namespace` narrows the claims."""
    fleet = await _read_around(client, nodes, namespace or client.namespace)
    claims = await list_permitted(client, CLAIMS, namespace)
    inventory = Inventory(
        fleet.with_policy(policy),
        {key_of(each): each for each in nodes or ()},
        None if claims is None else {key_of(each): each for each in claims},
    )
    try:
        await add_pods(client, inventory)
    except ApiError as error:
        if error.status != 403:
            raise
    return inventory


async def add_pods(client: Client, inventory: Inventory, namespace: str = "") -> None:
    scope = f"/namespaces/{namespace}" if namespace else ""
    async for page in client.pages(f"/api/v1{scope}/pods", _NOT_ENDED):
        for pod in page["items"]:
            inventory.add(pod)
    inventory.has_every_pod = not namespace
