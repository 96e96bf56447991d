"""A namespace's Pods and workloads, and which of them owns which."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from webhook.analysis.inventory.holdings import owner_of
from webhook.kube.client import ApiError, Client
from webhook.kube.discovery import ServedKind
from webhook.model.pod.kinds import WORKLOADS, group_of, kind_of, named
from webhook.model.pod.model import Json
from webhook.model.pod.status import created_at, is_pod, uid_of

_LISTED = {("", "Pod"), *(key for key, kind in WORKLOADS.items() if not kind.is_blueprint)}


class OwnerGraph:
    """An owner that could not be read is among them by its name alone, with no spec."""

    def __init__(self, objects: Iterable[Json], refused: Iterable[str] = ()) -> None:
        self.objects = sorted(objects, key=created_at, reverse=True)
        self.refused = list(refused)
        """The built-in resources that the user may not list."""
        self._dependents: dict[str, list[Json]] = {}
        for raw in self.objects:
            if owner := owner_of(raw):
                self._dependents.setdefault(owner["uid"], []).append(raw)

    def roots(self) -> list[Json]:
        return [each for each in self.objects if not owner_of(each)]

    def dependents(self, owner: Json) -> list[Json]:
        """Newest first. Of a kind that runs on a schedule, only the latest run counts."""
        found = self._dependents.get(uid_of(owner), [])
        return found[:1] if kind_of(owner).job_template else found

    def members(self, head: Json) -> Iterator[Json]:
        """It, and all that it owns at any depth."""
        queue, seen = [head], {uid_of(head)}
        for raw in queue:
            yield raw
            unseen = [each for each in self.dependents(raw) if uid_of(each) not in seen]
            seen.update(map(uid_of, unseen))
            queue += unseen

    def pods_of(self, head: Json) -> list[Json]:
        return list(filter(is_pod, self.members(head)))


async def read_owner_graph(
    client: Client, namespace: str, served: Mapping[tuple[str, str], ServedKind]
) -> OwnerGraph:
    """Only the Pods are required."""
    found, refused = [], []
    for key, kind in served.items():
        if key in _LISTED:
            try:
                found += [each async for each in client.items(kind.path(namespace))]
            except ApiError as error:
                if key == ("", "Pod") or error.status in (0, 401):
                    raise
                refused += [kind.resource] if named(*key).template else []
    known = set(map(uid_of, found))
    for raw in found:  # it grows as further owners are read
        if (owner := owner_of(raw)) and owner["uid"] not in known:
            known.add(owner["uid"])
            its_kind = served.get((group_of(owner), owner["kind"]))
            found.append(await _read_owner(client, namespace, its_kind, owner))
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
