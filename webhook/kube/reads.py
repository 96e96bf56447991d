"""The reads that admission waits for: never older than the review, bounded, and fair among namespaces."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from webhook.admission.rules import config_maps
from webhook.admission.rules.rule import Need
from webhook.analysis.fleet.collections import CLAIMS
from webhook.kube.client import ApiError, Client
from webhook.kube.fair_queue import FairQueue
from webhook.model.pod.kinds import SCALABLE
from webhook.model.pod.model import Json

log = logging.getLogger(__name__)

Objects = dict[Need, Json | None]
"""None for an object that is absent. One that could not be read has no entry."""

# Secrets are absent on purpose. A cluster serves DRA in whichever of these versions it has.
_DRA = [f"/apis/{CLAIMS.group}/{version}" for version in CLAIMS.versions]
_APIS = {
    "ConfigMap": ["/api/v1"],
    **{each.kind: [each.api] for each in SCALABLE.values()},
    "ResourceClaim": _DRA,
    "ResourceClaimTemplate": _DRA,
}
_LONGEST_NAME = 253
_MOST_PER_REVIEW = 2 * config_maps.MOST_CONFIG_MAPS
_AT_ONCE = 48
_AT_ONCE_PER_NAMESPACE = 16
# What the reviews in progress may hold. A namespace that holds little never waits for the total.
_SMALL_BYTES = 2**20
_NAMESPACE_BYTES = config_maps.MOST_BYTES + 4 * 2**20
_TOTAL_BYTES = 2 * _NAMESPACE_BYTES
_OTHER_OBJECT_BYTES = 16 * 1024
# An answer is parsed on the event loop, so a namespace that has just had a large one reads one at a time.
_LARGE_BYTES = 256 * 1024
_LARGE_SECONDS = 5
_PAUSE_SECONDS = 0.2
ABSENT_SECONDS = 1.0


@dataclass(slots=True)
class _Read:
    """One object, for all the reviews that asked for it before the call was made."""

    need: Need
    task: asyncio.Task[Objects] = field(init=False)
    users: int = 0
    size: int = 0
    pause: float = _PAUSE_SECONDS
    """Before the next try."""


def _is_addressable(need: Need) -> bool:
    """Names come from a Pod that is not validated yet, and must not steer the call to another path."""
    return all(
        isinstance(step, str)
        and step not in ("", ".", "..")
        and len(step) <= _LONGEST_NAME
        and not {"/", "%"}.intersection(step)
        for step in need[1:]
    )


class Reader:
    def __init__(
        self, client: Client, config_map_namespaces: Collection[str] | None = None, *, deadline: float = 10
    ) -> None:
        """`config_map_namespaces` is where ConfigMaps may be read; None is everywhere.

        `deadline` is the seconds that `fetch`, or any one call, may take.
        """
        self._client = client
        self._config_map_namespaces = config_map_namespaces
        self._seconds = deadline
        self._fair_queue = FairQueue(_AT_ONCE, self._share)
        self._queued: dict[Need, _Read] = {}
        self._held: Counter[str] = Counter()
        self._slowed_until: dict[str, float] = {}
        self._complained: set[tuple[str, int]] = set()
        self.outcomes: Counter[str] = Counter()
        """Reads by result: found, absent or failed."""

    async def fetch(self, needs: Collection[Need]) -> Objects:
        async with self.holding(needs, time.monotonic() + self._seconds) as objects:
            return objects

    @asynccontextmanager
    async def holding(
        self, needs: Collection[Need], until: float, awaited: Collection[Need] = ()
    ) -> AsyncIterator[Objects]:
        """Reads what it can before the monotonic time `until`, and gives `awaited` a moment to be created.

        The objects count against their namespace's share of memory until the block ends.
        """
        objects: Objects = {}
        wanted = []
        for need in needs:
            if self._is_off(need):
                objects[need] = {}  # the administrator's choice is no reason to warn a Pod's author
            elif not _is_addressable(need):
                objects[need] = None
            elif need[0] in _APIS:
                wanted.append(need)
        del wanted[_MOST_PER_REVIEW:]
        with ExitStack() as held:
            with suppress(TimeoutError):
                async with asyncio.timeout(until - time.monotonic()):
                    await self._collect(wanted, awaited, objects, held)
            yield objects

    async def _collect(
        self, wanted: list[Need], awaited: Collection[Need], objects: Objects, held: ExitStack
    ) -> None:
        size, patience = 0, time.monotonic() + ABSENT_SECONDS
        while True:
            for start in range(0, len(wanted), _AT_ONCE_PER_NAMESPACE):
                for read in [self._join(need, held) for need in wanted[start:][:_AT_ONCE_PER_NAMESPACE]]:
                    objects.update(await asyncio.shield(read.task))
                    size += read.size if read.need[0] == "ConfigMap" else 0
                    if size > config_maps.MOST_BYTES:
                        return
            wanted = [need for need in wanted if need in awaited and objects.get(need, {}) is None]
            if not wanted or time.monotonic() >= patience:
                return
            await asyncio.sleep(_PAUSE_SECONDS)

    def _is_off(self, need: Need) -> bool:
        allowed = self._config_map_namespaces
        return need[0] == "ConfigMap" and allowed is not None and need[1] not in allowed

    def _join(self, need: Need, held: ExitStack) -> _Read:
        """A call that is under way may already be stale, so only one that has yet to be made is shared."""
        read = self._queued.get(need)
        if read is None:
            read = self._queued[need] = _Read(need)
            read.task = asyncio.create_task(self._read(read))
        read.users += 1
        held.callback(self._leave, read)
        return read

    def _leave(self, read: _Read) -> None:
        read.users -= 1
        if not read.users:
            # A call under way is left to finish, as ending it would cost the next one a new connection.
            if self._queued.get(read.need) is read:
                read.task.cancel()
            self._close_to_others(read)
            self._held -= Counter({read.need[1]: read.size})
            self._fair_queue.advance()

    def _close_to_others(self, read: _Read) -> None:
        if self._queued.get(read.need) is read:
            del self._queued[read.need]

    def _share(self, namespace: str) -> int:
        if not self._has_room(namespace):
            return 0
        is_slowed = time.monotonic() < self._slowed_until.get(namespace, 0)
        return 1 if is_slowed else _AT_ONCE_PER_NAMESPACE

    def _slow_down(self, namespace: str) -> None:
        now = time.monotonic()
        self._slowed_until = {name: end for name, end in self._slowed_until.items() if end > now}
        self._slowed_until[namespace] = now + _LARGE_SECONDS

    def _has_room(self, namespace: str, size: int = 0) -> bool:
        held = self._held[namespace]
        return held + size <= _SMALL_BYTES or (
            held <= _NAMESPACE_BYTES and self._held.total() <= _TOTAL_BYTES
        )

    async def _read(self, read: _Read) -> Objects:
        """Tries until it has an answer, or until no review waits for one."""
        while read.users:
            async with self._fair_queue.take(read.need[1]):
                self._close_to_others(read)
                if (objects := await self._try(read)) is not None:
                    return objects
            await asyncio.sleep(read.pause)
        return {}

    async def _try(self, read: _Read) -> Objects | None:
        need = kind, namespace, _ = read.need
        try:
            found = await self._get(*need)
        except ApiError as error:
            self._note_failure(kind, error)
            if kind == "ConfigMap" and error.status == 403:
                return {need: config_maps.WITHHELD} if await self._is_withheld(need) else None
            read.pause = error.retry_after or _PAUSE_SECONDS
            return None if error.may_pass and read.pause <= self._seconds else {}
        self.outcomes["found" if found else "absent"] += 1
        if found is None:
            return {need: None}
        found["metadata"].pop("managedFields", None)
        size = _OTHER_OBJECT_BYTES
        if kind == "ConfigMap":
            del found["metadata"]  # kubectl keeps a second copy of the data there
            size = config_maps.size_of(found)
        if size > _LARGE_BYTES:
            self._slow_down(namespace)
        if not (read.users and self._has_room(namespace, size)):
            return None
        read.size = size
        self._held[namespace] += size
        return {need: found}

    async def _get(self, kind: str, namespace: str, name: str) -> Json | None:
        tail = quote(f"/namespaces/{namespace}/{kind.lower()}s/{name}", errors="replace")
        return await self._client.get(*(api + tail for api in _APIS[kind]), timeout=self._seconds)

    async def _is_withheld(self, need: Need) -> bool:
        """An API server that is starting refuses everything, so only a ready one's refusal counts."""
        try:
            if await self._client.is_ready(timeout=self._seconds):
                await self._get(*need)
        except ApiError as error:
            return error.status == 403
        return False

    def _note_failure(self, kind: str, error: ApiError) -> None:
        self.outcomes["failed"] += 1
        if (kind, error.status) not in self._complained:
            self._complained.add((kind, error.status))
            log.warning("cannot read a %s: %s", kind, error)
