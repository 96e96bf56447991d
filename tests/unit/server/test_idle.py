"""A connection that stays unused past the limit is closed."""

import asyncio
import time

from aiohttp import web

from webhook.server import limits
from webhook.server.connection import Connections
from webhook.server.listener import Listener, bind


def test_an_idle_connection_is_closed_only_past_the_limit():
    async def ok(request, arrived):
        return web.Response(text="ok")

    async def scenario():
        listening, drops = bind("127.0.0.1", 0, "--port"), {"idle": 0}
        listener = Listener(listening, ok, Connections(drops), most=10)
        listener.start()
        opened = time.monotonic()
        reader, writer = await asyncio.open_connection(*listening.getsockname())
        for _ in range(2):
            listener.connections.close_idle(opened + limits.IDLE_SECONDS - 1)
            writer.write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            await reader.readuntil(b"\r\n\r\nok")

        listener.connections.close_idle(time.monotonic() + limits.IDLE_SECONDS + 1)

        assert await reader.read() == b""
        assert drops == {"idle": 1}
        writer.close()
        await listener.stop()

    asyncio.run(scenario())
