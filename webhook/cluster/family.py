"""A namespace's Pods and workloads, and which of them owns which."""

from collections.abc import Iterable, Iterator

from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import ServedKind
from webhook.explain.owners import is_a, is_pod
from webhook.explain.status import newest_first
from webhook.pod.kinds import BY_GROUP_AND_KIND, CUSTOM_WORKLOADS
from webhook.pod.model import Json, controller_of
from webhook.pod.templates import group_of


def uid_of(raw: Json) -> str:
    return str(raw["metadata"]["uid"])


def _owner_of(raw: Json) -> Json | None:
    return controller_of(raw["metadata"]) or next(iter(raw["metadata"].get("ownerReferences") or ()), None)


def _is_workload(served: ServedKind) -> bool:
    built_in = (served.group, served.kind) in (("", "Pod"), *BY_GROUP_AND_KIND)
    return built_in or served.resource in CUSTOM_WORKLOADS.get(served.group, ())


class Families:
    def __init__(self, client: Client, namespace: str, kinds: Iterable[ServedKind]) -> None:
        self._client = client
        self._namespace = namespace
        self._kinds = {(each.group, each.kind): each for each in kinds}
        self._by_uid: dict[str, Json] = {}
        self._children: dict[str, list[Json]] = {}
        self.refused: list[str] = []
        """The built-in resources that the user may not list."""

    async def read(self) -> None:
        for served in filter(_is_workload, self._kinds.values()):
            try:
                listed = await self._client.items(served.path(self._namespace))
            except ApiError as error:
                if served.kind == "Pod" or error.status in (0, 401):
                    raise
                self.refused += [served.resource] if (served.group, served.kind) in BY_GROUP_AND_KIND else []
            else:
                self._by_uid |= {uid_of(each): served.typed(each) for each in listed}
        unplaced = newest_first(self._by_uid.values())
        for raw in unplaced:  # it grows as further owners are read
            if owner := _owner_of(raw):
                self._children.setdefault(owner["uid"], []).append(raw)
                if owner["uid"] not in self._by_uid:
                    self._by_uid[owner["uid"]] = await self._read_owner(owner)
                    unplaced.append(self._by_uid[owner["uid"]])

    async def _read_owner(self, reference: Json) -> Json:
        """One that cannot be read is known only by its name."""
        served = self._kinds.get((group_of(reference), reference["kind"]))
        if served and served.kind != "Secret" and not {"/", "%", "?"}.intersection(reference["name"]):
            try:
                found = await self._client.get(f"{served.path(self._namespace)}/{reference['name']}")
            except ApiError:
                found = None
            if found and found["metadata"].get("uid") == reference["uid"]:
                return found
        metadata = {"name": reference["name"], "uid": reference["uid"], "namespace": self._namespace}
        return {"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata}

    def roots(self) -> list[Json]:
        return [each for each in self._by_uid.values() if not _owner_of(each)]

    def pods(self) -> list[Json]:
        return [each for each in self._by_uid.values() if is_pod(each)]

    def deployments(self) -> list[Json]:
        return [each for each in self._by_uid.values() if is_a(each, "apps", "Deployment")]

    def children(self, owner: Json) -> list[Json]:
        """Newest first. Of a CronJob only the latest run counts."""
        found = self._children.get(uid_of(owner), [])
        return found[:1] if is_a(owner, "batch", "CronJob") else found

    def members(self, head: Json) -> Iterator[Json]:
        """It, and all that it owns at any depth."""
        queue, seen = [head], {uid_of(head)}
        for raw in queue:
            yield raw
            unseen = [each for each in self.children(raw) if uid_of(each) not in seen]
            seen.update(map(uid_of, unseen))
            queue += unseen
