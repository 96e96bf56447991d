"""Accepts connections for aiohttp, and bounds their number.

It does its own accepting, so that a connection counts before its handshake and gets the current TLS context.
"""

import asyncio
import errno
import logging
import socket
import ssl
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from webhook.model.errors import UserError
from webhook.server import limits
from webhook.server.connection import Connection, Connections, last_arrival

log = logging.getLogger(__name__)

Handler = Callable[[web.BaseRequest, float], Awaitable[web.StreamResponse]]
"""Also takes the monotonic time at which the request arrived."""


def bind(host: str | None, port: int, flag: str) -> socket.socket:
    """Without a host, on every IPv4 and IPv6 address."""
    try:
        if host:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
            family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        else:
            family, address = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET, ("", port)
        both = family == socket.AF_INET6 and address[0] in ("", "::")
        listening = socket.create_server(address, family=family, backlog=2048, dualstack_ipv6=both)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        cause, fix = {
            errno.EADDRINUSE: ("the port is in use", f"choose another with {flag}"),
            errno.EACCES: ("the port needs privileges", f"choose one above 1023 with {flag}"),
        }.get(code or 0, ("it is no address of this machine", "correct --host, or leave it out"))
        raise UserError(f"cannot listen on {host or '*'}:{port}: {cause}; {fix}") from error
    listening.setblocking(False)
    return listening


class Listener:
    def __init__(
        self,
        listening: socket.socket,
        handler: Handler,
        connections: Connections,
        most: int,
        context: Callable[[], ssl.SSLContext | None] | None = None,
    ) -> None:
        """Without `context` it speaks plain HTTP."""
        self.connections = connections
        self.draining = False
        self._socket = listening
        self._handler = handler
        self._most = most
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._server = web.Server(
            self._serve,
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            max_headers=limits.HEADERS,
            read_bufsize=limits.LARGE_BODY_BYTES,
        )

    def start(self) -> None:
        self._loop.add_reader(self._socket, self._accept)
        self._sweep()

    async def stop(self) -> None:
        """Accepts no more, and lets the requests in progress finish."""
        self._loop.remove_reader(self._socket)
        self._socket.close()
        deadline = time.monotonic() + limits.FINISH_SECONDS
        while self.connections.held and time.monotonic() < deadline:  # noqa: ASYNC110 (only at shutdown)
            await asyncio.sleep(0.02)
        await self._server.shutdown(timeout=0.2)

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        transport = request.transport
        if not (transport and isinstance(connection := transport.get_protocol(), Connection)):
            raise web.HTTPServiceUnavailable  # the client has left
        self.connections.use(connection)
        response = await self._handler(request, connection.begin_request(transport))
        if not connection.end_request(is_read=request.content.is_eof()) or self.draining:
            response.force_close()
        return response

    def _sweep(self) -> None:
        self.connections.close_idle(time.monotonic())
        self._loop.call_later(5, self._sweep)

    def _accept(self) -> None:
        # A few at a time, so that a burst of handshakes leaves room for reviews.
        for _ in range(16):
            try:
                accepted, _address = self._socket.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                log.debug("cannot accept a connection: %s", error.strerror)
                self.connections.make_room()
                return
            context = self._context() if self._context else None
            if self._context and context is None:
                accepted.close()
                continue
            if len(self.connections) >= self._most:
                self.connections.make_room()
            connection = self.connections.add(self._server(), last_arrival(accepted))
            connection.opening = self._loop.create_task(self._open(connection, accepted, context))

    async def _open(
        self, connection: Connection, accepted: socket.socket, context: ssl.SSLContext | None
    ) -> None:
        try:
            await self._loop.connect_accepted_socket(
                lambda: connection,
                accepted,
                ssl=context,
                ssl_handshake_timeout=limits.HANDSHAKE_SECONDS if context else None,
                ssl_shutdown_timeout=limits.CLOSE_SECONDS if context else None,
            )
        except OSError as error:
            log.debug("a TLS handshake failed: %s", error)
            connection.opening = None
            self.connections.drop(connection, "handshake")
        finally:
            connection.opening = None
