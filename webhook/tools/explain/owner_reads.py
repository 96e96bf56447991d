"""Reads a namespace's Pods and workloads, and whatever else owns one of them."""

from collections.abc import Iterable
from contextlib import suppress

from webhook.analysis.inventory.holdings import owner_of
from webhook.kube.client import ApiError, Client
from webhook.kube.discovery import ServedKind
from webhook.model.pod.kinds import WORKLOADS, group_of, named
from webhook.model.pod.model import Json
from webhook.tools.explain.ownership import OwnerGraph
from webhook.tools.explain.status import uid_of

_LISTED = {("", "Pod"), *(key for key, kind in WORKLOADS.items() if not kind.is_blueprint)}


async def read_owner_graph(client: Client, namespace: str, kinds: Iterable[ServedKind]) -> OwnerGraph:
    """Only the Pods are required."""
    served = {(each.group, each.kind): each for each in kinds}
    found, refused = [], []
    for key, kind in served.items():
        if key in _LISTED:
            try:
                found += [kind.typed(each) for each in await client.items(kind.path(namespace))]
            except ApiError as error:
                if key == ("", "Pod") or error.status in (0, 401):
                    raise
                refused += [kind.resource] if named(*key).template else []
    known = set(map(uid_of, found))
    for raw in found:  # it grows as further owners are read
        if (owner := owner_of(raw)) and owner["uid"] not in known:
            known.add(owner["uid"])
            found.append(
                await _read_owner(client, namespace, served.get((group_of(owner), owner["kind"])), owner)
            )
    return OwnerGraph(found, refused)


async def _read_owner(client: Client, namespace: str, kind: ServedKind | None, reference: Json) -> Json:
    name, uid = reference["name"], reference["uid"]
    # Nothing validates a reference's name, so it must not steer the call to another path.
    if kind and name.strip(".") and not set("/%?#").intersection(name):
        with suppress(ApiError):
            found = await client.get(f"{kind.path(namespace)}/{name}")
            if found and found["metadata"].get("uid") == uid:
                return found
    metadata = {"name": name, "uid": uid, "namespace": namespace}
    return {"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata}
