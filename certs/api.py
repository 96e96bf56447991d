"""What this package needs of an API client."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

Json = dict[str, Any]

FIELD_MANAGER = {"fieldManager": "gpu-warden"}
TIMEOUT = 10
_WATCH_SECONDS = 300


class ApiCalls(Protocol):
    """A failed call raises an exception whose `status` is the HTTP status."""

    async def get(self, path: str, *, timeout: float = ...) -> Json | None: ...

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = ...,
        timeout: float = ...,
    ) -> Json: ...

    def watch(self, path: str, query: Mapping[str, str | int], *, timeout: float) -> AsyncIterator[Json]: ...


def is_conflict(error: Exception) -> bool:
    return getattr(error, "status", None) == 409


async def notify_of_changes(api: ApiCalls, path: str, notify: Callable[[], None]) -> None:
    """Watches one object for ever. This only speeds up a poll, which reports whatever goes wrong here."""
    collection, name = path.rsplit("/", 1)
    query: dict[str, str | int] = {"fieldSelector": f"metadata.name={name}", "timeoutSeconds": _WATCH_SECONDS}
    while True:
        with suppress(Exception):
            async for _ in api.watch(collection, query, timeout=_WATCH_SECONDS + TIMEOUT):
                notify()
        await asyncio.sleep(2)
