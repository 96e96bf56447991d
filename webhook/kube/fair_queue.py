"""Shares something scarce among namespaces, so that one tenant's burst does not delay another."""

import asyncio
import time
from collections import Counter, OrderedDict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

# Callers give up after a few seconds. In a queue that old, the first in line would always leave just as its
# turn was under way, and nobody would be served.
OVERLOADED_SECONDS = 2.0


class FairQueue:
    """Namespaces take turns, and within one the first to ask goes first; or the last, if it is overloaded."""

    def __init__(self, at_once: int, share: Callable[[str], int] = lambda _: 1) -> None:
        """`share` says how many turns a namespace may have at once. Call `advance` when it may have grown."""
        self._free = at_once
        self._share = share
        self._running: Counter[str] = Counter()
        self._waiting: OrderedDict[str, deque[tuple[float, asyncio.Future[None]]]] = OrderedDict()

    @asynccontextmanager
    async def take(self, namespace: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(namespace, deque()).append((time.monotonic(), turn))
        self.advance()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._end(namespace)

    def advance(self) -> None:
        while self._free and (namespace := next(filter(self._has_room, self._waiting), None)) is not None:
            queue = self._waiting.pop(namespace)
            since, first = queue[0]
            is_overloaded = not first.cancelled() and time.monotonic() - since > OVERLOADED_SECONDS
            _, turn = queue.pop() if is_overloaded else queue.popleft()
            if queue:
                self._waiting[namespace] = queue
            if not turn.cancelled():
                self._free -= 1
                self._running[namespace] += 1
                turn.set_result(None)

    def _has_room(self, namespace: str) -> bool:
        return self._running[namespace] < self._share(namespace)

    def _end(self, namespace: str) -> None:
        self._free += 1
        self._running -= Counter([namespace])  # which forgets it at zero
        if namespace in self._waiting:  # whoever came during this turn goes next
            self._waiting.move_to_end(namespace)
        self.advance()
