"""One reading of the cluster, for the commands that run once."""

from contextlib import suppress
from dataclasses import replace

from webhook.analysis.fleet.collections import CLAIMS, COLLECTIONS, NODES, QUOTAS, Collection
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory import usage
from webhook.analysis.inventory.usage import Cluster
from webhook.kube.client import ApiError, Client
from webhook.model.pod.model import Json
from webhook.model.policy.settings import Policy

# Karpenter marks its nodes, but may have none yet. Anyone may ask whether its API is served.
KARPENTER = "/apis/karpenter.sh"
_HOLDING = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"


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
    nodes = None
    try:
        nodes = await list_all(client, NODES)
    except ApiError as error:
        if error.status != 403:
            raise
    return await _read_around(client, nodes, namespace)


async def read_claims(client: Client) -> list[Json] | None:
    """Every ResourceClaim. None if they may not be listed."""
    try:
        return await list_all(client, CLAIMS)
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def read_cluster(client: Client, policy: Policy) -> Cluster:
    """The nodes, and what runs on those that have GPUs."""
    nodes = await list_all(client, NODES)
    fleet = (await _read_around(client, nodes, client.namespace)).with_policy(policy)
    raw_nodes = {each["metadata"]["name"]: each for each in nodes}
    try:
        holders = [
            usage.read_holder(pod, fleet)
            async for page in client.pages("/api/v1/pods", {"fieldSelector": _HOLDING})
            for pod in page["items"]
            if fleet.nodes.named(pod["spec"]["nodeName"]) & fleet.healed.gpu_nodes
        ]
    except ApiError as error:
        if error.status != 403:
            raise
        return Cluster(fleet, raw_nodes, None)
    return Cluster(fleet, raw_nodes, usage.by_node(holders))
