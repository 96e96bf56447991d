"""The few reads that admission waits for: bounded in time and number, and cached."""

import asyncio
import logging
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection
from itertools import islice
from urllib.parse import quote

from webhook.cluster.client import ApiError, Client
from webhook.pod.kinds import SCALABLE
from webhook.pod.model import Json
from webhook.rules.rule import Need

log = logging.getLogger(__name__)

# Secrets are absent on purpose. A cluster serves DRA in whichever of these versions it has.
_DRA = [f"/apis/resource.k8s.io/{version}" for version in ("v1", "v1beta2", "v1beta1")]
_APIS = {
    "ConfigMap": ["/api/v1"],
    **{each.kind: [each.api] for each in SCALABLE.values()},
    "ResourceClaim": _DRA,
    "ResourceClaimTemplate": _DRA,
}
_MOST_PER_REVIEW = 32
_MOST_AT_ONCE = 64
# Long enough for one read to serve a burst of replicas; short enough that an edit is seen by the next apply.
_FRESH_SECONDS = 1.0
_CACHE_BYTES = 16 * 2**20
_ENTRY_BYTES = 4096


def _size(found: Json) -> int:
    values = (value for field in ("data", "binaryData") for value in (found.get(field) or {}).values())
    return _ENTRY_BYTES + sum(map(len, values))


def _is_addressable(need: Need) -> bool:
    """Names come from a Pod that is not validated yet, and must not steer the call to another path."""
    kind, *steps = need
    return kind in _APIS and all(
        isinstance(step, str) and step not in ("", ".", "..") and "/" not in step for step in steps
    )


class Reader:
    def __init__(
        self,
        client: Client,
        config_map_namespaces: Collection[str] | None = None,
        *,
        deadline: float = 1.0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`config_map_namespaces` is where ConfigMaps may be read; None is everywhere."""
        self._client = client
        self._config_map_namespaces = config_map_namespaces
        self._deadline = deadline
        self._clock = clock
        self._cache: OrderedDict[Need, tuple[float, Json]] = OrderedDict()
        self._cached_bytes = 0
        self._reading: dict[Need, asyncio.Task[dict[Need, Json | None]]] = {}
        self._complained: set[tuple[str, int]] = set()
        self.outcomes: Counter[str] = Counter()
        """Reads by result: found, absent or failed."""

    async def fetch(self, needs: Collection[Need]) -> dict[Need, Json | None]:
        """Each object, or None if it is absent. One that could not be read in time has no entry."""
        self._evict()
        objects: dict[Need, Json | None] = {}
        waiting = []
        for need in islice(filter(_is_addressable, needs), _MOST_PER_REVIEW):
            if self._is_off(need):
                objects[need] = {}  # the administrator's choice is no reason to warn a Pod's author
            elif need in self._cache:
                objects[need] = self._cache[need][1]
            elif need in self._reading:
                waiting.append(self._reading[need])
            elif len(self._reading) < _MOST_AT_ONCE:
                self._reading[need] = asyncio.create_task(self._read(need))
                waiting.append(self._reading[need])
        if waiting:
            done, _ = await asyncio.wait(waiting, timeout=self._deadline)
            for task in done:
                objects.update(task.result())
        return objects

    def _is_off(self, need: Need) -> bool:
        allowed = self._config_map_namespaces
        return need[0] == "ConfigMap" and allowed is not None and need[1] not in allowed

    def _evict(self) -> None:
        while self._cache:
            read_at, oldest = next(iter(self._cache.values()))
            if self._clock() - read_at < _FRESH_SECONDS and self._cached_bytes <= _CACHE_BYTES:
                return
            self._cache.popitem(last=False)
            self._cached_bytes -= _size(oldest)

    async def _get(self, kind: str, namespace: str, name: str) -> Json | None:
        tail = quote(f"/namespaces/{namespace}/{kind.lower()}s/{name}", errors="replace")
        for api in _APIS[kind]:
            if found := await self._client.get(api + tail, timeout=self._deadline):
                return found
        return None

    async def _read(self, need: Need) -> dict[Need, Json | None]:
        try:
            found = await self._get(*need)
        except ApiError as error:
            self.outcomes["failed"] += 1
            if (need[0], error.status) not in self._complained:
                self._complained.add((need[0], error.status))
                log.warning("cannot read a %s, so rules that need one step aside: %s", need[0], error)
            return {}
        finally:
            del self._reading[need]
        self.outcomes["found" if found else "absent"] += 1
        # Absence is never cached: `kubectl apply` often creates the object a moment later.
        if found:
            found["metadata"].pop("managedFields", None)
            self._cache[need] = self._clock(), found
            self._cached_bytes += _size(found)
            self._evict()
        return {need: found}
