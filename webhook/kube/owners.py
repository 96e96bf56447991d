"""Leads from a Pod to the workload that its author wrote, such as a Deployment or an InferenceService."""

from webhook.analysis.inventory.holdings import owner_of
from webhook.kube.client import ApiError, Client
from webhook.kube.discovery import ServedKind, served_kinds
from webhook.model.pod.kinds import group_of, named
from webhook.model.pod.model import Json

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Owners:
    """Lists each kind of owner once, when it first meets one."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace
        self._unlisted: dict[tuple[str, str], ServedKind] | None = None
        self._parents: dict[str, Json] = {}
        self.gaps: list[str] = []
        """What the user may not read, and what that costs."""

    async def upwards_from(self, owner: Json | None) -> list[Json]:
        """This owner reference, then that to its own owner, and so on."""
        found: dict[str, Json] = {}
        while owner and owner["uid"] not in found:
            found[owner["uid"]] = owner
            if self._unlisted is None:
                self._unlisted = await served_kinds(self._client)
            if kind := self._unlisted.pop((group_of(owner), owner["kind"]), None):
                await self._list(kind)
            owner = self._parents.get(owner["uid"])
        return list(found.values())

    async def _list(self, kind: ServedKind) -> None:
        try:
            async for item in self._client.items(kind.path(self._namespace), accept=_METADATA_ONLY):
                if parent := owner_of(item):
                    self._parents[item["metadata"]["uid"]] = parent
        except ApiError as error:
            if error.status in (0, 401):
                raise
            # A custom kind is usually the top owner, and few users may list it.
            if named(kind.group, kind.kind).template:
                self.gaps.append(f"{kind.resource} stand for their owners, as {error}")
