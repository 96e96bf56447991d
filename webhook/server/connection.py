"""Counts the memory that each connection takes. aiohttp's protocol, behind it, does the HTTP."""

import asyncio
import gc
import socket
import struct
import sys
import time
from collections import OrderedDict

from webhook.server import limits

_LARGEST_READ = 256 * limits.KIB
_ORDINARY_REQUEST = 8 * limits.KIB
_CONNECTION_BYTES = 64 * limits.KIB
_MOST_GARBAGE = 16 * limits.MIB
# tcpi_last_data_recv in Linux's struct tcp_info.
_MILLISECONDS_SINCE_DATA = struct.Struct("52xI")
# A caller that dialled for a request sends it at once. A later one found the connection in a pool.
_DIALLED_FOR_SECONDS = 0.5


def last_arrival(connected: socket.socket) -> float:
    """When data last reached the kernel. A busy loop may get to it seconds later."""
    now = time.monotonic()
    if sys.platform != "linux":
        return now
    try:
        info = connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _MILLISECONDS_SINCE_DATA.size)
    except OSError:  # the caller has left
        return now
    milliseconds: int = _MILLISECONDS_SINCE_DATA.unpack(info)[0]
    return now - milliseconds / 1000


def _tls_buffers(received: int) -> int:
    """TLS has two buffers for each connection. They grow with its largest request and never shrink."""
    return 2 * min(received, _LARGEST_READ)


class Connection(asyncio.Protocol):
    def __init__(self, pool: "Connections", http: asyncio.Protocol, dialled: float) -> None:
        self.transport: asyncio.Transport | None = None
        self.opening: asyncio.Task[None] | None = None
        self.last_used = time.monotonic()
        self.held = 0
        """The memory that its request in progress takes."""
        self.kept = 0
        """The memory that stays between requests, beyond an ordinary connection's."""
        self._pool = pool
        self._http = http
        self._received = 0
        self._is_closing = False
        self._dialled = dialled
        self._opened: float | None = None
        """When its handshake ended, until its first request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport, self._opened = transport, time.monotonic()
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)
        self._received += len(data)
        self._count()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport = None
        self._pool.remove(self)
        self._http.connection_lost(exc)

    def begin_request(self, transport: asyncio.BaseTransport) -> float:
        """Returns when its caller began to wait for the answer."""
        arrived, opened, self._opened = last_arrival(transport.get_extra_info("socket")), self._opened, None
        return self._dialled if opened and arrived - opened < _DIALLED_FOR_SECONDS else arrived

    def end_request(self, *, is_read: bool) -> bool:
        """Returns whether the connection may stay open. `is_read`: the whole request has arrived."""
        growth = _tls_buffers(self._received) - self.kept if self._received > _ORDINARY_REQUEST else 0
        self._is_closing = not is_read or (growth > 0 and not self._pool.keep(self, growth))
        if not self._is_closing:
            self._received = 0
        self._count()
        return not self._is_closing

    def _count(self) -> None:
        # Whatever arrives after the last answer is thrown away.
        self._pool.hold(self, _tls_buffers(self._received) + (0 if self._is_closing else self._received))


class Connections:
    """Those of one port, within the limits on their age and memory."""

    def __init__(self, drops: dict[str, int]) -> None:
        self.held = 0
        self._kept = 0
        self._garbage = 0
        self._drops = drops
        self._by_last_use: OrderedDict[Connection, None] = OrderedDict()

    def __len__(self) -> int:
        return len(self._by_last_use)

    def add(self, http: asyncio.Protocol, dialled: float) -> Connection:
        connection = Connection(self, http, dialled)
        self._by_last_use[connection] = None
        return connection

    def use(self, connection: Connection) -> None:
        connection.last_used = time.monotonic()
        if connection in self._by_last_use:
            self._by_last_use.move_to_end(connection)

    def hold(self, connection: Connection, size: int) -> None:
        if connection in self._by_last_use:
            self.held += size - connection.held
            connection.held = size
        if self.held > limits.HELD_BYTES:
            self.drop(max(self._by_last_use, key=lambda each: each.held), "limit")

    def keep(self, connection: Connection, growth: int) -> bool:
        """Lets the connection's buffers grow for good, if there is room."""
        if connection not in self._by_last_use or self._kept + growth > limits.KEPT_BYTES:
            return False
        connection.kept += growth
        self._kept += growth
        return True

    def remove(self, connection: Connection) -> None:
        self._by_last_use.pop(connection, None)
        self.held -= connection.held
        self._kept -= connection.kept
        if connection.held:
            # Ending within a request leaves a reference cycle, whose size the collector cannot see.
            self._garbage += connection.held + _CONNECTION_BYTES
            if self._garbage > _MOST_GARBAGE:
                self._garbage = 0
                asyncio.get_running_loop().call_soon(gc.collect)
        connection.held = connection.kept = 0

    def drop(self, connection: Connection, reason: str) -> None:
        self._drops[reason] += 1
        self.remove(connection)
        if connection.transport:
            connection.transport.abort()
        elif connection.opening:
            connection.opening.cancel()

    def make_room(self) -> None:
        # Turning the newcomer away would let idle connections lock the API server out.
        if self._by_last_use:
            self.drop(next(iter(self._by_last_use)), "limit")

    def close_idle(self, now: float) -> None:
        for connection in [each for each in self._by_last_use if now - each.last_used > limits.IDLE_SECONDS]:
            self.drop(connection, "idle")
