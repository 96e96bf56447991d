"""Keeps a reduced copy of one collection: list, watch, resume, and list again when that fails."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Generic, TypeVar

from webhook.analysis.fleet.collections import key_of
from webhook.kube.client import ApiError, Client, Query
from webhook.model.pod.model import Json

Item = TypeVar("Item")

# A page is parsed in one go, while reviews wait. Real Nodes are some 15 KB each.
_PAGE = 25
_WATCH_SECONDS = (40, 55)
_GRACE_SECONDS = 10
_SHORTEST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
# A refused connection costs the server nothing, and its return must be noticed at once.
_LONGEST_PAUSE_WHILE_AWAY = 1.0
# A proxy that asks for a day's wait must not freeze the copy for a day.
_LONGEST_RETRY_AFTER = 60
# A refusal that lasts this long is meant, even if the API server never calls itself ready.
_STARTUP_SECONDS = 15


def pause_after(status: int, failing_for: float) -> float:
    """Grows by a tenth with each try, so a short outage is never followed by a long wait."""
    longest = _LONGEST_PAUSE if status else _LONGEST_PAUSE_WHILE_AWAY
    return min(max(failing_for / 10, _SHORTEST_PAUSE), longest) * random.uniform(0.7, 1)


class Watch(Generic[Item]):
    """`paths` are the collection's API versions, best first. If none is served, it counts as empty.

    An object that `reduce` turns into None is not kept.
    """

    def __init__(
        self,
        client: Client,
        paths: Sequence[str],
        reduce: Callable[[Json], Item | None],
        notify: Callable[[], None],
        query: Query | None = None,
    ) -> None:
        self.items: dict[str, Item] = {}
        self.changed: set[str] = set()
        """The names that were added, changed or removed since the reader last cleared this."""
        self.contact: float | None = None
        """When the server last answered, by the monotonic clock. None until a list has succeeded."""
        self.error: ApiError | None = None
        self.served = True
        self._client = client
        self._paths = paths
        self._reduce = reduce
        self._notify = notify
        self._query = query or {}
        self._path = ""
        self._version = ""
        self._failing_since = 0.0
        self._server_was_ready = False
        self._refused = False

    @property
    def tried(self) -> bool:
        return self.contact is not None or self.error is not None

    @property
    def awaits_first_list(self) -> bool:
        """False once it has come, or once it is clear that waiting will not bring it."""
        return self.contact is None and not self._refused

    async def run(self) -> None:
        while True:
            try:
                if self._version:
                    await self._follow()
                elif not await self._list():
                    await asyncio.sleep(_LONGEST_PAUSE)
            except ApiError as error:
                await self._recover(error)
            except Exception as error:  # whatever a proxy sends, the watch must outlive it
                self._version = ""
                await self._recover(ApiError(200, f"unexpected answer from the API server: {error!r}"))

    async def _recover(self, error: ApiError) -> None:
        watch_expired = error.status == 410 and bool(self._version)
        # Too old to resume from, newer than a restored etcd, or an API version that has gone.
        if error.status in (404, 410, 504):
            self._version = ""
        if watch_expired:
            await asyncio.sleep(pause_after(error.status, 0))
            return
        if self.error is None or self.error.status != error.status:
            self._failing_since = time.monotonic()
        failing_for = time.monotonic() - self._failing_since
        self.error = error
        if self.awaits_first_list:
            await self._judge_refusal(error, failing_for)
        self._notify()
        asked = min(error.retry_after or 0, _LONGEST_RETRY_AFTER)
        await asyncio.sleep(max(asked, pause_after(error.status, failing_for)))

    async def _judge_refusal(self, error: ApiError, failing_for: float) -> None:
        """An API server that is starting refuses everything, so it must have been ready before the call."""
        if error.may_pass:
            self._server_was_ready = False
        elif self._server_was_ready or failing_for > _STARTUP_SECONDS:
            self._refused = True
        else:
            self._server_was_ready = await self._client.is_ready(timeout=_GRACE_SECONDS)

    def _answered(self) -> None:
        if self.error or self.contact is None:
            self._notify()
        self.error, self.contact = None, time.monotonic()

    def _store(self, name: str, item: Item | None) -> None:
        if item == self.items.get(name):
            return
        if item is None:
            del self.items[name]
        else:
            self.items[name] = item
        self.changed.add(name)
        self._notify()

    async def _list(self) -> bool:
        """Whether the collection is served. Nothing is stored until its last page has come."""
        listed: dict[str, Item] = {}
        for path in self._paths:
            self._path = path
            try:
                listed = await self._read_pages()
                break
            except ApiError as error:
                if error.status != 404 or len(self._paths) == 1:
                    raise
        for name in self.items.keys() | listed.keys():
            if listed.get(name) is not self.items.get(name):
                self._store(name, listed.get(name))
        self.served = bool(self._version)
        self._answered()
        return self.served

    async def _read_pages(self) -> dict[str, Item]:
        listed = {}
        async for page in self._client.pages(self._path, self._query, size=_PAGE):
            for raw in page["items"]:
                name, item = key_of(raw), self._reduce(raw)
                # Keeping the old copy of an unchanged item stops a relist from doubling the memory.
                if item is not None:
                    listed[name] = self.items[name] if item == self.items.get(name) else item
                await asyncio.sleep(0)
        self._version = page["metadata"]["resourceVersion"]
        return listed

    async def _follow(self) -> None:
        # A quiet watch proves itself only by ending well, so the first after a failure is short.
        seconds = 1 if self.error else random.randint(*_WATCH_SECONDS)
        query: Query = {
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        started = time.monotonic()
        events = self._client.watch(self._path, {**self._query, **query}, timeout=seconds + _GRACE_SECONDS)
        async with aclosing(events):  # type: ignore[type-var]
            async for event in events:
                self._take(event["type"], event["object"])
                await asyncio.sleep(0)  # a backlog of events would otherwise never yield
        self._answered()
        await asyncio.sleep(started + _SHORTEST_PAUSE - time.monotonic())

    def _take(self, kind: str, raw: Json) -> None:
        if kind == "ERROR":
            raise ApiError(raw.get("code") or 500, f"the API server ended the watch: {raw.get('message')}")
        if kind != "BOOKMARK":
            self._store(key_of(raw), None if kind == "DELETED" else self._reduce(raw))
        self._version = raw["metadata"]["resourceVersion"]
        self._answered()
